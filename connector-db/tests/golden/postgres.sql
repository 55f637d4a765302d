-- a page under rules, with paths
SELECT "t0"."id"::int4, substr((CASE WHEN jsonb_typeof(jsonb_path_query_first("t4"."attributes", $1::text::jsonpath, '{}', true)) = 'string' THEN ((jsonb_path_query_first("t4"."attributes", $2::text::jsonpath, '{}', true)) #>> '{}') END)::text, 1, 64001), substr("t5"."name"::text, 1, 64001)
  FROM "app"."conversations" AS "t0"
  LEFT JOIN "app"."contacts" AS "t4" ON "t4"."id" = "t0"."contact_id" AND "t4"."account_id" = $3::int8
  LEFT JOIN "app"."users" AS "t5" ON "t5"."id" = "t0"."assignee_id" AND EXISTS(SELECT 1
  FROM "app"."account_users" AS "t6"
  WHERE "t6"."user_id" = "t5"."id" AND "t6"."account_id" = $4::int8)
  WHERE "t0"."account_id" = $5::int8 AND "t0"."deleted_at" IS NULL AND ("t0"."assignee_id" = $6::int8 OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t1"
  WHERE "t1"."id" = "t0"."inbox_id" AND ("t1"."account_id" = $7::int8 AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t2"
  WHERE "t2"."inbox_id" = "t1"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t3"
  WHERE "t3"."id" = "t2"."inbox_id" AND "t3"."account_id" = $8::int8) AND "t2"."user_id" = $9::int8))))) AND (CASE WHEN ((EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $10::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($11::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $12::text::regclass AND c.relkind <> 'p')) AND (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $13::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($14::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $15::text::regclass AND c.relkind <> 'p')) AND (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $16::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($17::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $18::text::regclass AND c.relkind <> 'p'))) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END) = 0
  ORDER BY "t0"."id" ASC
  LIMIT 101 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."conversations")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."deleted_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."assignee_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."contact_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."user_id")::oid = 23) AND (pg_typeof((NULL::"app"."contacts")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."contacts")."id")::oid = 23) AND (pg_typeof((NULL::"app"."contacts")."attributes")::oid = 3802) AND (pg_typeof((NULL::"app"."account_users")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."account_users")."user_id")::oid = 23) AND (pg_typeof((NULL::"app"."users")."id")::oid = 23) AND (pg_typeof((NULL::"app"."users")."name")::oid = 1043)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);

-- a rule by way of another table
SELECT "t0"."id"::int4, substr("t0"."body"::text, 1, 64001)
  FROM "app"."messages" AS "t0"
  WHERE "t0"."account_id" = $1::int8 AND EXISTS(SELECT 1
  FROM "app"."conversations" AS "t1"
  WHERE "t1"."id" = "t0"."conversation_id" AND ("t1"."account_id" = $2::int8 AND "t1"."deleted_at" IS NULL AND ("t1"."assignee_id" = $3::int8 OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t2"
  WHERE "t2"."id" = "t1"."inbox_id" AND ("t2"."account_id" = $4::int8 AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t3"
  WHERE "t3"."inbox_id" = "t2"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t4"
  WHERE "t4"."id" = "t3"."inbox_id" AND "t4"."account_id" = $5::int8) AND "t3"."user_id" = $6::int8))))))) AND (("t0"."body"::text) ~ $7::text) AND (CASE WHEN ((EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $8::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($9::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $10::text::regclass AND c.relkind <> 'p')) AND (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $11::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($12::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $13::text::regclass AND c.relkind <> 'p'))) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END) = 0
  ORDER BY "t0"."id" ASC
  LIMIT 101 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."messages")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."messages")."conversation_id")::oid = 23) AND (pg_typeof((NULL::"app"."messages")."id")::oid = 23) AND (pg_typeof((NULL::"app"."messages")."body")::oid = 1043) AND (pg_typeof((NULL::"app"."conversations")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."deleted_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."assignee_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."user_id")::oid = 23)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);

-- totals along two ways
SELECT substr((CASE WHEN "g"."k0" >= '0001-01-01' AND "g"."k0" < '10000-01-01' THEN to_char("g"."k0", 'YYYY-MM') ELSE "g"."k0"::text END)::text, 1, 64001), "g"."t0"::text, "g"."t1"::text, "g"."k0"::text
  FROM (SELECT "r"."k0" AS "k0", CASE WHEN abs(avg((CASE WHEN ("r"."n0" * 2 BETWEEN "r"."m0" AND "r"."m0" + 2) THEN "r"."a0" END)::float8::numeric)) < 1e-307 THEN 0 WHEN abs(avg((CASE WHEN ("r"."n0" * 2 BETWEEN "r"."m0" AND "r"."m0" + 2) THEN "r"."a0" END)::float8::numeric)) BETWEEN 1.79e308 AND 'Infinity' THEN sign(avg((CASE WHEN ("r"."n0" * 2 BETWEEN "r"."m0" AND "r"."m0" + 2) THEN "r"."a0" END)::float8::numeric))::float8 * 'Infinity' ELSE (avg((CASE WHEN ("r"."n0" * 2 BETWEEN "r"."m0" AND "r"."m0" + 2) THEN "r"."a0" END)::float8::numeric))::float8 END AS "t0", COUNT("r"."a1") AS "t1"
  FROM (SELECT "r".*, COUNT("r"."a0") OVER ( PARTITION BY "r"."k0" ) AS "m0", row_number() OVER ( PARTITION BY "r"."k0"
  ORDER BY "r"."a0" ASC NULLS LAST ) AS "n0"
  FROM (SELECT CASE WHEN "t0"."created_at" >= '0001-01-01' AND "t0"."created_at" < '10000-01-01' THEN date_trunc('month', "t0"."created_at") ELSE "t0"."created_at" END AS "k0", (CASE WHEN ("way"."n" = 0) THEN ((CASE WHEN (((((CASE WHEN isfinite("t0"."resolved_at") THEN extract(epoch
  FROM "t0"."resolved_at")::numeric * 1000000 END)::numeric) - ((CASE WHEN isfinite("t0"."created_at") THEN extract(epoch
  FROM "t0"."created_at")::numeric * 1000000 END)::numeric))::float8) / nullif((86400000000)::float8, 0) BETWEEN (-1e-150) AND (1e-150)) THEN 0 WHEN (((((CASE WHEN isfinite("t0"."resolved_at") THEN extract(epoch
  FROM "t0"."resolved_at")::numeric * 1000000 END)::numeric) - ((CASE WHEN isfinite("t0"."created_at") THEN extract(epoch
  FROM "t0"."created_at")::numeric * 1000000 END)::numeric))::float8) / nullif((86400000000)::float8, 0) BETWEEN (-1e150) AND (1e150)) THEN ((((CASE WHEN isfinite("t0"."resolved_at") THEN extract(epoch
  FROM "t0"."resolved_at")::numeric * 1000000 END)::numeric) - ((CASE WHEN isfinite("t0"."created_at") THEN extract(epoch
  FROM "t0"."created_at")::numeric * 1000000 END)::numeric))::float8) / nullif((86400000000)::float8, 0) END)::float8) * ((24)::float8) END) AS "a0", (CASE WHEN ("t4"."conversation_id" IS NOT NULL) THEN "t4"."conversation_id" END) AS "a1"
  FROM "app"."conversations" AS "t0" INNER JOIN (SELECT 0 AS "n" UNION ALL (SELECT 1 AS "n")) AS "way" ON 1 = 1
  LEFT JOIN "app"."messages" AS "t4" ON "way"."n" = 1 AND ("t4"."conversation_id" = "t0"."id" AND ("t4"."account_id" = $1::int8 AND EXISTS(SELECT 1
  FROM "app"."conversations" AS "t5"
  WHERE "t5"."id" = "t4"."conversation_id" AND ("t5"."account_id" = $2::int8 AND "t5"."deleted_at" IS NULL AND ("t5"."assignee_id" = $3::int8 OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t6"
  WHERE "t6"."id" = "t5"."inbox_id" AND ("t6"."account_id" = $4::int8 AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t7"
  WHERE "t7"."inbox_id" = "t6"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t8"
  WHERE "t8"."id" = "t7"."inbox_id" AND "t8"."account_id" = $5::int8) AND "t7"."user_id" = $6::int8)))))))))
  WHERE "t0"."account_id" = $7::int8 AND "t0"."deleted_at" IS NULL AND ("t0"."assignee_id" = $8::int8 OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t1"
  WHERE "t1"."id" = "t0"."inbox_id" AND ("t1"."account_id" = $9::int8 AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t2"
  WHERE "t2"."inbox_id" = "t1"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t3"
  WHERE "t3"."id" = "t2"."inbox_id" AND "t3"."account_id" = $10::int8) AND "t2"."user_id" = $11::int8)))))) AS "r") AS "r"
  GROUP BY "r"."k0") AS "g"
  WHERE (1 = 1) AND (CASE WHEN ((EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $12::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($13::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $14::text::regclass AND c.relkind <> 'p')) AND (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $15::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($16::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $17::text::regclass AND c.relkind <> 'p'))) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END) = 0
  ORDER BY "g"."k0" ASC
  LIMIT 101 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."conversations")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."deleted_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."assignee_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."created_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."resolved_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."user_id")::oid = 23) AND (pg_typeof((NULL::"app"."messages")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."messages")."conversation_id")::oid = 23)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);

-- a query
SELECT substr("g"."k0"::text, 1, 64001), (("g"."t0"::numeric) * ($1::int8::numeric))::text
  FROM (SELECT "r"."k0" AS "k0", COUNT("r"."a0") AS "t0"
  FROM (SELECT "t0"."name" AS "k0", (CASE WHEN ("t1"."contact_id" IS NOT NULL) THEN "t1"."contact_id" END) AS "a0"
  FROM "app"."contacts" AS "t0"
  LEFT JOIN "app"."conversations" AS "t1" ON "t1"."contact_id" = "t0"."id" AND ("t1"."account_id" = $2::int8 AND "t1"."deleted_at" IS NULL AND ("t1"."assignee_id" = $3::int8 OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t2"
  WHERE "t2"."id" = "t1"."inbox_id" AND ("t2"."account_id" = $4::int8 AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t3"
  WHERE "t3"."inbox_id" = "t2"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t4"
  WHERE "t4"."id" = "t3"."inbox_id" AND "t4"."account_id" = $5::int8) AND "t3"."user_id" = $6::int8))))))
  WHERE "t0"."account_id" = $7::int8 AND (NOT EXISTS(SELECT 1
  FROM "app"."conversations" AS "t5"
  LEFT JOIN "app"."messages" AS "t9" ON "t9"."conversation_id" = "t5"."id" AND ("t9"."account_id" = $8::int8 AND EXISTS(SELECT 1
  FROM "app"."conversations" AS "t10"
  WHERE "t10"."id" = "t9"."conversation_id" AND ("t10"."account_id" = $9::int8 AND "t10"."deleted_at" IS NULL AND ("t10"."assignee_id" = $10::int8 OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t11"
  WHERE "t11"."id" = "t10"."inbox_id" AND ("t11"."account_id" = $11::int8 AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t12"
  WHERE "t12"."inbox_id" = "t11"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t13"
  WHERE "t13"."id" = "t12"."inbox_id" AND "t13"."account_id" = $12::int8) AND "t12"."user_id" = $13::int8))))))))
  WHERE "t5"."contact_id" = "t0"."id" AND ("t5"."account_id" = $14::int8 AND "t5"."deleted_at" IS NULL AND ("t5"."assignee_id" = $15::int8 OR EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t6"
  WHERE "t6"."id" = "t5"."inbox_id" AND ("t6"."account_id" = $16::int8 AND EXISTS(SELECT 1
  FROM "app"."inbox_members" AS "t7"
  WHERE "t7"."inbox_id" = "t6"."id" AND (EXISTS(SELECT 1
  FROM "app"."inboxes" AS "t8"
  WHERE "t8"."id" = "t7"."inbox_id" AND "t8"."account_id" = $17::int8) AND "t7"."user_id" = $18::int8)))))) AND "t9"."conversation_id" IS NOT NULL))) AS "r"
  GROUP BY "r"."k0") AS "g"
  WHERE (1 = 1) AND (CASE WHEN ((EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $19::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($20::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $21::text::regclass AND c.relkind <> 'p')) AND (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $22::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($23::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $24::text::regclass AND c.relkind <> 'p')) AND (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $25::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($26::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $27::text::regclass AND c.relkind <> 'p'))) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END) = 0
  ORDER BY "g"."k0" ASC
  LIMIT 101 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."contacts")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."contacts")."name")::oid = 1043) AND (pg_typeof((NULL::"app"."contacts")."id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."deleted_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."assignee_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."contact_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."user_id")::oid = 23) AND (pg_typeof((NULL::"app"."messages")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."messages")."conversation_id")::oid = 23)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);

-- a table declared in place
SELECT "t0"."id"::int4, substr("t1"."name"::text, 1, 64001), "t0"."status"::int4
  FROM "app"."conversations" AS "t0"
  LEFT JOIN "app"."inboxes" AS "t1" ON "t1"."id" = "t0"."inbox_id" AND "t1"."account_id" = $1::int8
  WHERE "t0"."account_id" = $2::int8 AND ("t0"."created_at" >= ($3::text::"pg_catalog"."timestamp") AND "t0"."created_at" < ($4::text::"pg_catalog"."timestamp") AND "t0"."status" IS NOT NULL) AND (CASE WHEN (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $5::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($6::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $7::text::regclass AND c.relkind <> 'p')) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END) = 0
  ORDER BY "t0"."status" DESC, "t0"."id" DESC
  LIMIT 2 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."conversations")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."created_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."status")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."name")::oid = 1043)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);
SELECT "t0"."id"::int4, substr("t1"."name"::text, 1, 64001), "t0"."status"::int4
  FROM "app"."conversations" AS "t0"
  LEFT JOIN "app"."inboxes" AS "t1" ON "t1"."id" = "t0"."inbox_id" AND "t1"."account_id" = $1::int8
  WHERE "t0"."account_id" = $2::int8 AND ("t0"."created_at" >= ($3::text::"pg_catalog"."timestamp") AND "t0"."created_at" < ($4::text::"pg_catalog"."timestamp") AND "t0"."status" IS NULL) AND (CASE WHEN (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $5::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($6::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $7::text::regclass AND c.relkind <> 'p')) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END) = 0
  ORDER BY "t0"."id" DESC
  LIMIT 2 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."conversations")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."created_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."status")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."name")::oid = 1043)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);

-- its second page
SELECT "t0"."id"::int4, substr("t1"."name"::text, 1, 64001), "t0"."status"::int4
  FROM "app"."conversations" AS "t0"
  LEFT JOIN "app"."inboxes" AS "t1" ON "t1"."id" = "t0"."inbox_id" AND "t1"."account_id" = $1::int8
  WHERE "t0"."account_id" = $2::int8 AND ("t0"."status" IS NOT NULL AND ("t0"."status", "t0"."id") < ($3::int8, $4::int8)) AND (CASE WHEN (((SELECT a.attnotnull
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = $5::text::regclass AND a.attname = $6::text::name)) AND (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $7::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($8::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $9::text::regclass AND c.relkind <> 'p'))) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END) = 0
  ORDER BY "t0"."status" DESC, "t0"."id" DESC
  LIMIT 2 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."conversations")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."created_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."status")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."name")::oid = 1043)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);
SELECT "t0"."id"::int4, substr("t1"."name"::text, 1, 64001), "t0"."status"::int4
  FROM "app"."conversations" AS "t0"
  LEFT JOIN "app"."inboxes" AS "t1" ON "t1"."id" = "t0"."inbox_id" AND "t1"."account_id" = $1::int8
  WHERE "t0"."account_id" = $2::int8 AND "t0"."status" IS NULL AND (CASE WHEN (((SELECT a.attnotnull
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = $3::text::regclass AND a.attname = $4::text::name)) AND (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $5::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($6::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $7::text::regclass AND c.relkind <> 'p'))) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END) = 0
  ORDER BY "t0"."id" DESC
  LIMIT 2 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."conversations")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."id")::oid = 23) AND (pg_typeof((NULL::"app"."conversations")."created_at")::oid = 1114) AND (pg_typeof((NULL::"app"."conversations")."status")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."name")::oid = 1043)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);

-- a tenant through a parent
SELECT "t0"."id"::int4
  FROM "app"."inbox_members" AS "t0"
  WHERE ("t0"."inbox_id") IN (SELECT "t1"."id"
  FROM "app"."inboxes" AS "t1"
  WHERE "t1"."account_id" = $1::int8) AND (CASE WHEN (EXISTS (SELECT
  FROM pg_catalog.pg_index i
  WHERE i.indrelid = $2::text::regclass AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(SELECT a.attnum
  FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = i.indrelid AND a.attname IN ($3::text))) AND NOT EXISTS (SELECT
  FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent
  WHERE h.inhparent = $4::text::regclass AND c.relkind <> 'p')) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END) = 0
  ORDER BY "t0"."id" ASC
  LIMIT 101 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."inboxes")."account_id")::oid = 23) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."inbox_id")::oid = 23) AND (pg_typeof((NULL::"app"."inbox_members")."id")::oid = 23)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);

-- a tenant in a text column
SELECT "t0"."id"::int4
  FROM "app"."inboxes" AS "t0"
  WHERE "t0"."name" = ($1::text::"pg_catalog"."varchar") AND (CASE WHEN (("t0"."name"::text COLLATE "C") = $2::text) THEN 1 END) IS NOT NULL
  ORDER BY "t0"."id" ASC
  LIMIT 101 OFFSET (CASE WHEN ((pg_typeof((NULL::"app"."inboxes")."name")::oid = 1043) AND (pg_typeof((NULL::"app"."inboxes")."id")::oid = 23)) THEN 0 ELSE '"the schema that this tool was made for"'::text::regclass::oid::int8 END);

