-- a page under rules, with paths
SELECT CASE WHEN octet_length("t0"."id") > 64000 THEN zeroblob(64001) ELSE "t0"."id" END, CASE WHEN octet_length(CASE WHEN json_valid("t4"."attributes") THEN CASE json_type("t4"."attributes", ?) WHEN 'text' THEN json_extract("t4"."attributes", ?) END END) > 64000 THEN zeroblob(64001) ELSE (CASE WHEN json_valid("t4"."attributes") THEN CASE json_type("t4"."attributes", ?) WHEN 'text' THEN json_extract("t4"."attributes", ?) END END) END, CASE WHEN octet_length("t5"."name") > 64000 THEN zeroblob(64001) ELSE "t5"."name" END
  FROM "app"."conversations" AS "t0"
  LEFT JOIN "app"."contacts" AS "t4" ON "t4"."id" = "t0"."contact_id" AND ("t4"."account_id" = ? AND (+"t4"."account_id") = ?)
  LEFT JOIN "app"."users" AS "t5" ON "t5"."id" = "t0"."assignee_id" AND EXISTS(SELECT 1
  FROM "app"."account_users" AS "t6"
  WHERE "t6"."user_id" = "t5"."id" AND ("t6"."account_id" = ? AND (+"t6"."account_id") = ?))
  WHERE "t0"."account_id" = ? AND (+"t0"."account_id") = ? AND "t0"."deleted_at" IS NULL AND (("t0"."assignee_id" = ? AND (+"t0"."assignee_id") = ?) OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t1"
  WHERE "t1"."id" = "t0"."inbox_id" AND ("t1"."account_id" = ? AND (+"t1"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t2"
  WHERE "t2"."inbox_id" = "t1"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t3"
  WHERE "t3"."id" = "t2"."inbox_id" AND ("t3"."account_id" = ? AND (+"t3"."account_id") = ?)) AND ("t2"."user_id" = ? AND (+"t2"."user_id") = ?))))))
  ORDER BY "t0"."id" ASC
  LIMIT 101 OFFSET (SELECT 0
  WHERE ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 6 AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 3 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))));

-- a rule by way of another table
SELECT CASE WHEN octet_length("t0"."id") > 64000 THEN zeroblob(64001) ELSE "t0"."id" END, CASE WHEN octet_length("t0"."body") > 64000 THEN zeroblob(64001) ELSE "t0"."body" END
  FROM "app"."messages" AS "t0"
  WHERE "t0"."account_id" = ? AND (+"t0"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."conversations" AS "t1"
  WHERE "t1"."id" = "t0"."conversation_id" AND ("t1"."account_id" = ? AND (+"t1"."account_id") = ? AND "t1"."deleted_at" IS NULL AND (("t1"."assignee_id" = ? AND (+"t1"."assignee_id") = ?) OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t2"
  WHERE "t2"."id" = "t1"."inbox_id" AND ("t2"."account_id" = ? AND (+"t2"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t3"
  WHERE "t3"."inbox_id" = "t2"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t4"
  WHERE "t4"."id" = "t3"."inbox_id" AND ("t4"."account_id" = ? AND (+"t4"."account_id") = ?)) AND ("t3"."user_id" = ? AND (+"t3"."user_id") = ?)))))))) AND (CASE WHEN ((coalesce(octet_length("t0"."body"), 0) < 1999000) OR ("t0"."account_id" = ? AND (+"t0"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."conversations" AS "t1"
  WHERE "t1"."id" = "t0"."conversation_id" AND ("t1"."account_id" = ? AND (+"t1"."account_id") = ? AND "t1"."deleted_at" IS NULL AND (("t1"."assignee_id" = ? AND (+"t1"."assignee_id") = ?) OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t2"
  WHERE "t2"."id" = "t1"."inbox_id" AND ("t2"."account_id" = ? AND (+"t2"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t3"
  WHERE "t3"."inbox_id" = "t2"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t4"
  WHERE "t4"."id" = "t3"."inbox_id" AND ("t4"."account_id" = ? AND (+"t4"."account_id") = ?)) AND ("t3"."user_id" = ? AND (+"t3"."user_id") = ?)))))))))) THEN porthole_has(CAST("t0"."body" AS TEXT), ?, 'contains') END)
  ORDER BY "t0"."id" ASC
  LIMIT 101 OFFSET (SELECT 0
  WHERE ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 4 AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 5 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2);

-- totals along two ways
SELECT CASE WHEN octet_length("g"."k0") > 64000 THEN zeroblob(64001) ELSE "g"."k0" END, "g"."t0", "g"."t1"
  FROM (SELECT "r"."k0" AS "k0", avg((CASE WHEN ("r"."n0" * 2 BETWEEN "r"."m0" AND "r"."m0" + 2) THEN "r"."a0" END)) AS "t0", COALESCE(SUM("r"."a1"), 0) AS "t1"
  FROM (SELECT "r".*, COUNT("r"."a0") OVER ( PARTITION BY "r"."k0" ) AS "m0", row_number() OVER ( PARTITION BY "r"."k0"
  ORDER BY "r"."a0" ASC NULLS LAST ) AS "n0"
  FROM (SELECT porthole_part("t0"."created_at", 'month') AS "k0", (CAST((CASE WHEN ((CAST((porthole_micros("t0"."resolved_at")) - (porthole_micros("t0"."created_at")) AS REAL)) / nullif(CAST(86400000000 AS REAL), 0) BETWEEN (-1e-150) AND (1e-150)) THEN 0 WHEN ((CAST((porthole_micros("t0"."resolved_at")) - (porthole_micros("t0"."created_at")) AS REAL)) / nullif(CAST(86400000000 AS REAL), 0) BETWEEN (-1e150) AND (1e150)) THEN (CAST((porthole_micros("t0"."resolved_at")) - (porthole_micros("t0"."created_at")) AS REAL)) / nullif(CAST(86400000000 AS REAL), 0) END) AS REAL)) * (CAST(24 AS REAL)) AS "a0", (SELECT COUNT("t4"."conversation_id")
  FROM "app"."messages" AS "t4"
  WHERE "t4"."conversation_id" = "t0"."id" AND ("t4"."account_id" = ? AND (+"t4"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."conversations" AS "t5"
  WHERE "t5"."id" = "t4"."conversation_id" AND ("t5"."account_id" = ? AND (+"t5"."account_id") = ? AND "t5"."deleted_at" IS NULL AND (("t5"."assignee_id" = ? AND (+"t5"."assignee_id") = ?) OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t6"
  WHERE "t6"."id" = "t5"."inbox_id" AND ("t6"."account_id" = ? AND (+"t6"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t7"
  WHERE "t7"."inbox_id" = "t6"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t8"
  WHERE "t8"."id" = "t7"."inbox_id" AND ("t8"."account_id" = ? AND (+"t8"."account_id") = ?)) AND ("t7"."user_id" = ? AND (+"t7"."user_id") = ?)))))))))) AS "a1"
  FROM "app"."conversations" AS "t0"
  WHERE "t0"."account_id" = ? AND (+"t0"."account_id") = ? AND "t0"."deleted_at" IS NULL AND (("t0"."assignee_id" = ? AND (+"t0"."assignee_id") = ?) OR ("t0"."inbox_id") IN (SELECT "t1"."id"
  FROM "app"."inboxes" AS "t1"
  WHERE "t1"."account_id" = ? AND (+"t1"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t2"
  WHERE "t2"."inbox_id" = "t1"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t3"
  WHERE "t3"."id" = "t2"."inbox_id" AND ("t3"."account_id" = ? AND (+"t3"."account_id") = ?)) AND ("t2"."user_id" = ? AND (+"t2"."user_id") = ?)))))) AS "r") AS "r"
  GROUP BY "r"."k0"
  LIMIT 9223372036854775807) AS "g"
  WHERE 1 = 1
  ORDER BY "g"."k0" ASC NULLS LAST
  LIMIT 101 OFFSET (SELECT 0
  WHERE ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 7 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2);

-- a query
SELECT CASE WHEN octet_length("g"."k0") > 64000 THEN zeroblob(64001) ELSE "g"."k0" END, "g"."t0" * ?
  FROM (SELECT "r"."k0" AS "k0", COALESCE(SUM("r"."a0"), 0) AS "t0"
  FROM (SELECT "t0"."name" AS "k0", (SELECT COUNT("t1"."contact_id")
  FROM "app"."conversations" AS "t1"
  WHERE "t1"."contact_id" = "t0"."id" AND ("t1"."account_id" = ? AND (+"t1"."account_id") = ? AND "t1"."deleted_at" IS NULL AND (("t1"."assignee_id" = ? AND (+"t1"."assignee_id") = ?) OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t2"
  WHERE "t2"."id" = "t1"."inbox_id" AND ("t2"."account_id" = ? AND (+"t2"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t3"
  WHERE "t3"."inbox_id" = "t2"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t4"
  WHERE "t4"."id" = "t3"."inbox_id" AND ("t4"."account_id" = ? AND (+"t4"."account_id") = ?)) AND ("t3"."user_id" = ? AND (+"t3"."user_id") = ?)))))))) AS "a0"
  FROM "app"."contacts" AS "t0"
  WHERE "t0"."account_id" = ? AND (+"t0"."account_id") = ? AND (NOT EXISTS(SELECT 1
  FROM "app"."conversations" AS "t5"
  LEFT JOIN "app"."messages" AS "t9" ON "t9"."conversation_id" = "t5"."id" AND ("t9"."account_id" = ? AND (+"t9"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."conversations" AS "t10"
  WHERE "t10"."id" = "t9"."conversation_id" AND ("t10"."account_id" = ? AND (+"t10"."account_id") = ? AND "t10"."deleted_at" IS NULL AND (("t10"."assignee_id" = ? AND (+"t10"."assignee_id") = ?) OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t11"
  WHERE "t11"."id" = "t10"."inbox_id" AND ("t11"."account_id" = ? AND (+"t11"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t12"
  WHERE "t12"."inbox_id" = "t11"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t13"
  WHERE "t13"."id" = "t12"."inbox_id" AND ("t13"."account_id" = ? AND (+"t13"."account_id") = ?)) AND ("t12"."user_id" = ? AND (+"t12"."user_id") = ?)))))))))
  WHERE "t5"."contact_id" = "t0"."id" AND ("t5"."account_id" = ? AND (+"t5"."account_id") = ? AND "t5"."deleted_at" IS NULL AND (("t5"."assignee_id" = ? AND (+"t5"."assignee_id") = ?) OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t6"
  WHERE "t6"."id" = "t5"."inbox_id" AND ("t6"."account_id" = ? AND (+"t6"."account_id") = ? AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t7"
  WHERE "t7"."inbox_id" = "t6"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t8"
  WHERE "t8"."id" = "t7"."inbox_id" AND ("t8"."account_id" = ? AND (+"t8"."account_id") = ?)) AND ("t7"."user_id" = ? AND (+"t7"."user_id") = ?))))))) AND "t9"."conversation_id" IS NOT NULL))) AS "r"
  GROUP BY "r"."k0"
  LIMIT 9223372036854775807) AS "g"
  WHERE 1 = 1
  ORDER BY "g"."k0" ASC NULLS LAST
  LIMIT 101 OFFSET (SELECT 0
  WHERE ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 3 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 6 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2);

-- a table declared in place
SELECT CASE WHEN octet_length("t0"."id") > 64000 THEN zeroblob(64001) ELSE "t0"."id" END, CASE WHEN octet_length("t1"."name") > 64000 THEN zeroblob(64001) ELSE "t1"."name" END, CASE WHEN octet_length("t0"."status") > 64000 THEN zeroblob(64001) ELSE "t0"."status" END
  FROM "app"."conversations" AS "t0"
  LEFT JOIN "app"."inboxes" AS "t1" ON "t1"."id" = "t0"."inbox_id" AND ("t1"."account_id" = ? AND (+"t1"."account_id") = ?)
  WHERE "t0"."account_id" = ? AND (+"t0"."account_id") = ? AND ((porthole_instant("t0"."created_at")) >= ? AND (porthole_instant("t0"."created_at")) < ?)
  ORDER BY "t0"."status" DESC, "t0"."id" DESC
  LIMIT 2 OFFSET (SELECT 0
  WHERE ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 5 AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 3 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))));

-- its second page
SELECT CASE WHEN octet_length("t0"."id") > 64000 THEN zeroblob(64001) ELSE "t0"."id" END, CASE WHEN octet_length("t1"."name") > 64000 THEN zeroblob(64001) ELSE "t1"."name" END, CASE WHEN octet_length("t0"."status") > 64000 THEN zeroblob(64001) ELSE "t0"."status" END
  FROM "app"."conversations" AS "t0"
  LEFT JOIN "app"."inboxes" AS "t1" ON "t1"."id" = "t0"."inbox_id" AND ("t1"."account_id" = ? AND (+"t1"."account_id") = ?)
  WHERE "t0"."account_id" = ? AND (+"t0"."account_id") = ? AND ("t0"."status" IS NOT NULL AND ("t0"."status", "t0"."id") < (?, ?))
  ORDER BY "t0"."status" DESC, "t0"."id" DESC
  LIMIT 2 OFFSET (SELECT 0
  WHERE ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 5 AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 3 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT (v = 'A') || (v = 'a ')
  FROM (SELECT "w"."id" AS "v"
  FROM "app"."conversations" AS "w"
  WHERE 1 = 0 UNION ALL SELECT 'a'))) = ? AND ((SELECT (v = 'A') || (v = 'a ')
  FROM (SELECT "w"."status" AS "v"
  FROM "app"."conversations" AS "w"
  WHERE 1 = 0 UNION ALL SELECT 'a'))) = ?);
SELECT CASE WHEN octet_length("t0"."id") > 64000 THEN zeroblob(64001) ELSE "t0"."id" END, CASE WHEN octet_length("t1"."name") > 64000 THEN zeroblob(64001) ELSE "t1"."name" END, CASE WHEN octet_length("t0"."status") > 64000 THEN zeroblob(64001) ELSE "t0"."status" END
  FROM "app"."conversations" AS "t0"
  LEFT JOIN "app"."inboxes" AS "t1" ON "t1"."id" = "t0"."inbox_id" AND ("t1"."account_id" = ? AND (+"t1"."account_id") = ?)
  WHERE "t0"."account_id" = ? AND (+"t0"."account_id") = ? AND "t0"."status" IS NULL
  ORDER BY "t0"."id" DESC
  LIMIT 2 OFFSET (SELECT 0
  WHERE ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 5 AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 3 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT (v = 'A') || (v = 'a ')
  FROM (SELECT "w"."id" AS "v"
  FROM "app"."conversations" AS "w"
  WHERE 1 = 0 UNION ALL SELECT 'a'))) = ? AND ((SELECT (v = 'A') || (v = 'a ')
  FROM (SELECT "w"."status" AS "v"
  FROM "app"."conversations" AS "w"
  WHERE 1 = 0 UNION ALL SELECT 'a'))) = ?);

-- a tenant through a parent
SELECT CASE WHEN octet_length("t0"."id") > 64000 THEN zeroblob(64001) ELSE "t0"."id" END
  FROM "app"."inbox_members" AS "t0"
  WHERE ("t0"."inbox_id") IN (SELECT "t1"."id"
  FROM "app"."inboxes" AS "t1"
  WHERE "t1"."account_id" = ? AND (+"t1"."account_id") = ?)
  ORDER BY "t0"."id" ASC
  LIMIT 101 OFFSET (SELECT 0
  WHERE ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2 AND ((SELECT min(c.name IN (?))
  FROM pragma_table_xinfo(?) c
  WHERE c.pk) OR EXISTS (SELECT 1
  FROM pragma_index_list(?) l
  WHERE l."unique" AND NOT l.partial AND (SELECT min(coalesce(c.name IN (?), 0))
  FROM pragma_index_info(l.name) c))) AND ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2);

-- a tenant in a text column
SELECT CASE WHEN octet_length("t0"."id") > 64000 THEN zeroblob(64001) ELSE "t0"."id" END
  FROM "app"."inboxes" AS "t0"
  WHERE "t0"."name" = (CAST(? AS TEXT)) AND (CAST("t0"."name" AS TEXT) COLLATE BINARY) = ?
  ORDER BY "t0"."id" ASC
  LIMIT 101 OFFSET (SELECT 0
  WHERE ((SELECT count(*)
  FROM pragma_table_xinfo(?) c
  WHERE instr(?, char(10) || c.name || ' ' || upper(c.type) || ' ' || c."notnull" || ' ' || c.pk || char(10)))) = 2);

