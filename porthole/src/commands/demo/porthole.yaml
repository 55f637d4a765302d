audit: audit.jsonl

sources:
  shop:
    database: sqlite:shop.db
    tables:
      orders:
        description: What the customer ordered. A member sees their own orders, and an admin everyone's.
        tenant: customer
        visible:
          - scope: admin
          - where: { buyer: { caller: subject } }
        columns:
          - id
          - buyer
          - placed: { stored: text }
          - status: { description: "open, shipped or refunded." }
          - total
      order_lines:
        tenant: { via: order }
        columns: [order_id, quantity]
        relations:
          order: { through: order_id, table: orders, reverse: lines }
          product: { through: product_id, table: products, reverse: lines }
      products: { tenant: shared, columns: [id, name, price] }

tools:
  list_orders:
    source: shop
    description: The customer's orders, newest first.
    table: orders
    columns: [id, placed, status, total]
    filters:
      status: status
      since: { column: placed, op: ">=", description: "First day wanted, as in 2026-03-01." }
    order_by: [placed desc]
    limit: 20

  list_order_lines:
    source: shop
    description: What was bought in one order.
    table: order_lines
    columns: [quantity, product.name as product, product.price as price]
    filters:
      order: { column: order_id, required: true, description: The order's id. }

  yearly_spending:
    source: shop
    description: How much the customer spent in each year, without refunded orders.
    table: orders
    where: { status: [open, shipped] }
    totals: { spent: sum(total), orders: count }
    group_by: [year(placed)]

  query: { source: shop, query: all }
  describe: { source: shop, describe: query }
