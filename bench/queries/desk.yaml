  # Porthole's source for desk.sql. The benchmark fills in the database, and the timestamp, which SQLite keeps as text.
  desk:
    database: '$database'
    timeout: 2m
    tables:
      inboxes: { tenant: account_id, columns: [id, name] }
      inbox_members:
        tenant: { via: inbox }
        relations: { inbox: { through: inbox_id, table: inboxes, reverse: members } }
      contacts: { tenant: account_id, columns: [id, name, plan] }
      notes:
        tenant: account_id
        columns: [id, body]
        relations: { contact: { through: contact_id, table: contacts, reverse: notes } }
      conversations:
        tenant: account_id
        visible:
          - scope: admin
          - where: { assignee_id: { caller: subject } }
          - where: { inbox.members.user_id: { caller: subject } }
        columns: [id, contact_id, subject, status, reply_seconds, $created_at]
        relations:
          inbox: { through: inbox_id, table: inboxes, reverse: conversations }
          contact: { through: contact_id, table: contacts, reverse: conversations }
        search: [subject, contact.name]
      messages:
        tenant: account_id
        visible: [{ scope: admin }, { via: conversation }]
        columns: [id, body, $created_at]
        relations: { conversation: { through: conversation_id, table: conversations, reverse: messages } }
