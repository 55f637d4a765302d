-- a page under rules, with paths
SELECT CAST(`t0`.`id` + 0 AS CHAR), LEFT(CASE WHEN JSON_TYPE(CASE WHEN JSON_VALID(`t7`.`attributes`) THEN (JSON_EXTRACT(`t7`.`attributes`, ?)) END) = 'STRING' THEN CONVERT(JSON_UNQUOTE(CASE WHEN JSON_VALID(`t7`.`attributes`) THEN (JSON_EXTRACT(`t7`.`attributes`, ?)) END) USING utf8mb4) COLLATE utf8mb4_bin END, 64001), LEFT(`t9`.`name`, 64001), CASE WHEN false THEN `t0`.`account_id` END, CASE WHEN false THEN `t0`.`deleted_at` END, CASE WHEN false THEN `t0`.`assignee_id` END, CASE WHEN false THEN `t0`.`inbox_id` END, CASE WHEN false THEN `t0`.`id` END, CASE WHEN false THEN `t0`.`contact_id` END, (SELECT `w`.`account_id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`inbox_id` AS `v`
  FROM `app`.`inbox_members` AS `w`
  WHERE 1 = 0), (SELECT `w`.`user_id` AS `v`
  FROM `app`.`inbox_members` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`contacts` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`contacts` AS `w`
  WHERE 1 = 0), (SELECT `w`.`attributes` AS `v`
  FROM `app`.`contacts` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`account_users` AS `w`
  WHERE 1 = 0), (SELECT `w`.`user_id` AS `v`
  FROM `app`.`account_users` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`users` AS `w`
  WHERE 1 = 0), (SELECT `w`.`name` AS `v`
  FROM `app`.`users` AS `w`
  WHERE 1 = 0), CAST(COLLATION((SELECT `w`.`name` AS `v`
  FROM `app`.`users` AS `w`
  WHERE 1 = 0)) = ? AS SIGNED)
  FROM `app`.`conversations` AS `t0`
  LEFT JOIN `app`.`contacts` AS `t7` ON `t7`.`id` = `t0`.`contact_id` AND (SELECT 1
  FROM `app`.`contacts` AS `t8`
  WHERE `t8`.`id` = `t0`.`contact_id`) = 1 AND (`t7`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t7`.`account_id`) > 4, `t7`.`account_id` + 0, `t7`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))
  LEFT JOIN `app`.`users` AS `t9` ON `t9`.`id` = `t0`.`assignee_id` AND (SELECT 1
  FROM `app`.`users` AS `t12`
  WHERE `t12`.`id` = `t0`.`assignee_id`) = 1 AND (CASE WHEN EXISTS(SELECT 1
  FROM `app`.`account_users` AS `t10`
  WHERE `t10`.`user_id` = `t9`.`id` AND (`t10`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t10`.`account_id`) > 4, `t10`.`account_id` + 0, `t10`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (SELECT 1
  FROM `app`.`users` AS `t11`
  WHERE `t10`.`user_id` = `t11`.`id`) = 1)) THEN 1 ELSE 0 END = 1)
  WHERE `t0`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t0`.`account_id`) > 4, `t0`.`account_id` + 0, `t0`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (`t0`.`deleted_at` <=> NULL) AND ((`t0`.`assignee_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t0`.`assignee_id`) > 4, `t0`.`assignee_id` + 0, `t0`.`assignee_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))) OR (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t1`
  WHERE `t1`.`id` = `t0`.`inbox_id` AND (`t1`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`account_id`) > 4, `t1`.`account_id` + 0, `t1`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND EXISTS(SELECT 1
  FROM `app`.`inbox_members` AS `t3`
  WHERE `t3`.`inbox_id` = `t1`.`id` AND (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t4`
  WHERE `t4`.`id` = `t3`.`inbox_id` AND (`t4`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t4`.`account_id`) > 4, `t4`.`account_id` + 0, `t4`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t5`
  WHERE `t5`.`id` = `t3`.`inbox_id`) = 1 AND (SELECT 1
  FROM `app`.`inboxes` AS `t6`
  WHERE `t3`.`inbox_id` = `t6`.`id`) = 1 AND (`t3`.`user_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t3`.`user_id`) > 4, `t3`.`user_id` + 0, `t3`.`user_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))))))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t2`
  WHERE `t2`.`id` = `t0`.`inbox_id`) = 1))
  ORDER BY `t0`.`id` ASC
  LIMIT 101;

-- a rule by way of another table
SELECT CAST(`t0`.`id` + 0 AS CHAR), LEFT(`t0`.`body`, 64001), CASE WHEN false THEN `t0`.`account_id` END, CASE WHEN false THEN `t0`.`conversation_id` END, CASE WHEN false THEN `t0`.`id` END, CASE WHEN false THEN `t0`.`body` END, (SELECT `w`.`account_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`deleted_at` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`assignee_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`inbox_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`inbox_id` AS `v`
  FROM `app`.`inbox_members` AS `w`
  WHERE 1 = 0), (SELECT `w`.`user_id` AS `v`
  FROM `app`.`inbox_members` AS `w`
  WHERE 1 = 0), CAST(COLLATION(CASE WHEN false THEN `t0`.`body` END) = ? AS SIGNED)
  FROM `app`.`messages` AS `t0`
  WHERE `t0`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t0`.`account_id`) > 4, `t0`.`account_id` + 0, `t0`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (EXISTS(SELECT 1
  FROM `app`.`conversations` AS `t1`
  WHERE `t1`.`id` = `t0`.`conversation_id` AND (`t1`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`account_id`) > 4, `t1`.`account_id` + 0, `t1`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (`t1`.`deleted_at` <=> NULL) AND ((`t1`.`assignee_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`assignee_id`) > 4, `t1`.`assignee_id` + 0, `t1`.`assignee_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))) OR (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t2`
  WHERE `t2`.`id` = `t1`.`inbox_id` AND (`t2`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t2`.`account_id`) > 4, `t2`.`account_id` + 0, `t2`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND EXISTS(SELECT 1
  FROM `app`.`inbox_members` AS `t4`
  WHERE `t4`.`inbox_id` = `t2`.`id` AND (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t5`
  WHERE `t5`.`id` = `t4`.`inbox_id` AND (`t5`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t5`.`account_id`) > 4, `t5`.`account_id` + 0, `t5`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t6`
  WHERE `t6`.`id` = `t4`.`inbox_id`) = 1 AND (SELECT 1
  FROM `app`.`inboxes` AS `t7`
  WHERE `t4`.`inbox_id` = `t7`.`id`) = 1 AND (`t4`.`user_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t4`.`user_id`) > 4, `t4`.`user_id` + 0, `t4`.`user_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))))))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t3`
  WHERE `t3`.`id` = `t1`.`inbox_id`) = 1)))) AND (SELECT 1
  FROM `app`.`conversations` AS `t8`
  WHERE `t8`.`id` = `t0`.`conversation_id`) = 1) AND ((LOWER(UPPER(CONVERT(`t0`.`body` USING utf8mb4) COLLATE utf8mb4_unicode_520_ci)) COLLATE utf8mb4_bin) LIKE (LOWER(UPPER(CONVERT(? USING utf8mb4) COLLATE utf8mb4_unicode_520_ci)) COLLATE utf8mb4_bin) ESCAPE '!')
  ORDER BY `t0`.`id` ASC
  LIMIT 101;

-- totals along two ways
SELECT LEFT(`g`.`k0`, 64001), `g`.`t0`, CAST(`g`.`t1` + 0 AS CHAR), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`deleted_at` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`assignee_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`inbox_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`created_at` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`resolved_at` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`inbox_id` AS `v`
  FROM `app`.`inbox_members` AS `w`
  WHERE 1 = 0), (SELECT `w`.`user_id` AS `v`
  FROM `app`.`inbox_members` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`messages` AS `w`
  WHERE 1 = 0), (SELECT `w`.`conversation_id` AS `v`
  FROM `app`.`messages` AS `w`
  WHERE 1 = 0), CAST(1 = 1 AS SIGNED)
  FROM (SELECT `r`.`k0` AS `k0`, CASE WHEN ABS(SUM((CASE WHEN (`r`.`n0` * 2 BETWEEN `r`.`m0` AND `r`.`m0` + 2) THEN `r`.`a0` END))) < 1.79e308 THEN AVG((CASE WHEN (`r`.`n0` * 2 BETWEEN `r`.`m0` AND `r`.`m0` + 2) THEN `r`.`a0` END)) END AS `t0`, COUNT(`r`.`a1`) AS `t1`
  FROM (SELECT `r`.*, COUNT(`r`.`a0`) OVER ( PARTITION BY `r`.`k0` ) AS `m0`, row_number() OVER ( PARTITION BY `r`.`k0`
  ORDER BY `r`.`a0` IS NULL ASC, `r`.`a0` ASC ) AS `n0`
  FROM (SELECT DATE_FORMAT(`t0`.`created_at`, '%Y-%m') AS `k0`, (CASE WHEN (`way`.`n` = 0) THEN ((CASE WHEN ((((CAST(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00.000000', `t0`.`resolved_at`) AS DECIMAL(65, 0))) - (CAST(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00.000000', `t0`.`created_at`) AS DECIMAL(65, 0)))) + 0e0) / nullif((86400000000) + 0e0, 0) BETWEEN (-1e-150) AND (1e-150)) THEN 0 WHEN ((((CAST(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00.000000', `t0`.`resolved_at`) AS DECIMAL(65, 0))) - (CAST(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00.000000', `t0`.`created_at`) AS DECIMAL(65, 0)))) + 0e0) / nullif((86400000000) + 0e0, 0) BETWEEN (-1e150) AND (1e150)) THEN (((CAST(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00.000000', `t0`.`resolved_at`) AS DECIMAL(65, 0))) - (CAST(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP'1970-01-01 00:00:00.000000', `t0`.`created_at`) AS DECIMAL(65, 0)))) + 0e0) / nullif((86400000000) + 0e0, 0) END) + 0e0) * ((24) + 0e0) END) AS `a0`, (CASE WHEN (`t7`.`conversation_id` IS NOT NULL) THEN `t7`.`conversation_id` END) AS `a1`
  FROM `app`.`conversations` AS `t0` INNER JOIN (SELECT 0 AS `n` UNION ALL (SELECT 1 AS `n`)) AS `way` ON 1 = 1
  LEFT JOIN `app`.`messages` AS `t7` ON `way`.`n` = 1 AND (`t7`.`conversation_id` = `t0`.`id` AND (SELECT 1
  FROM `app`.`conversations` AS `t16`
  WHERE `t7`.`conversation_id` = `t16`.`id`) = 1 AND (`t7`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t7`.`account_id`) > 4, `t7`.`account_id` + 0, `t7`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND ((CASE WHEN EXISTS(SELECT 1
  FROM `app`.`conversations` AS `t8`
  WHERE `t8`.`id` = `t7`.`conversation_id` AND (`t8`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t8`.`account_id`) > 4, `t8`.`account_id` + 0, `t8`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (`t8`.`deleted_at` <=> NULL) AND ((`t8`.`assignee_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t8`.`assignee_id`) > 4, `t8`.`assignee_id` + 0, `t8`.`assignee_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))) OR (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t9`
  WHERE `t9`.`id` = `t8`.`inbox_id` AND (`t9`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t9`.`account_id`) > 4, `t9`.`account_id` + 0, `t9`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND EXISTS(SELECT 1
  FROM `app`.`inbox_members` AS `t11`
  WHERE `t11`.`inbox_id` = `t9`.`id` AND (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t12`
  WHERE `t12`.`id` = `t11`.`inbox_id` AND (`t12`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t12`.`account_id`) > 4, `t12`.`account_id` + 0, `t12`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t13`
  WHERE `t13`.`id` = `t11`.`inbox_id`) = 1 AND (SELECT 1
  FROM `app`.`inboxes` AS `t14`
  WHERE `t11`.`inbox_id` = `t14`.`id`) = 1 AND (`t11`.`user_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t11`.`user_id`) > 4, `t11`.`user_id` + 0, `t11`.`user_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))))))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t10`
  WHERE `t10`.`id` = `t8`.`inbox_id`) = 1)))) THEN 1 ELSE 0 END = 1) AND (SELECT 1
  FROM `app`.`conversations` AS `t15`
  WHERE `t15`.`id` = `t7`.`conversation_id`) = 1)))
  WHERE `t0`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t0`.`account_id`) > 4, `t0`.`account_id` + 0, `t0`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (`t0`.`deleted_at` <=> NULL) AND ((`t0`.`assignee_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t0`.`assignee_id`) > 4, `t0`.`assignee_id` + 0, `t0`.`assignee_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))) OR (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t1`
  WHERE `t1`.`id` = `t0`.`inbox_id` AND (`t1`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`account_id`) > 4, `t1`.`account_id` + 0, `t1`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND EXISTS(SELECT 1
  FROM `app`.`inbox_members` AS `t3`
  WHERE `t3`.`inbox_id` = `t1`.`id` AND (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t4`
  WHERE `t4`.`id` = `t3`.`inbox_id` AND (`t4`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t4`.`account_id`) > 4, `t4`.`account_id` + 0, `t4`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t5`
  WHERE `t5`.`id` = `t3`.`inbox_id`) = 1 AND (SELECT 1
  FROM `app`.`inboxes` AS `t6`
  WHERE `t3`.`inbox_id` = `t6`.`id`) = 1 AND (`t3`.`user_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t3`.`user_id`) > 4, `t3`.`user_id` + 0, `t3`.`user_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))))))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t2`
  WHERE `t2`.`id` = `t0`.`inbox_id`) = 1))) AS `r`) AS `r`
  GROUP BY `r`.`k0`) AS `g`
  WHERE 1 = 1
  ORDER BY `g`.`k0` IS NULL ASC, `g`.`k0` ASC
  LIMIT 101;

-- a query
SELECT LEFT(`g`.`k0`, 64001), CAST(((CAST(`g`.`t0` AS DECIMAL(65, 0))) * (CAST(? AS DECIMAL(65, 0)))) + 0 AS CHAR), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`contacts` AS `w`
  WHERE 1 = 0), (SELECT `w`.`name` AS `v`
  FROM `app`.`contacts` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`contacts` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`deleted_at` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`assignee_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`inbox_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`contact_id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`conversations` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`inbox_id` AS `v`
  FROM `app`.`inbox_members` AS `w`
  WHERE 1 = 0), (SELECT `w`.`user_id` AS `v`
  FROM `app`.`inbox_members` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`messages` AS `w`
  WHERE 1 = 0), (SELECT `w`.`conversation_id` AS `v`
  FROM `app`.`messages` AS `w`
  WHERE 1 = 0), CAST(COLLATION((SELECT `w`.`name` AS `v`
  FROM `app`.`contacts` AS `w`
  WHERE 1 = 0)) = ? AS SIGNED)
  FROM (SELECT `r`.`k0` AS `k0`, COUNT(`r`.`a0`) AS `t0`
  FROM (SELECT `t0`.`name` AS `k0`, (CASE WHEN (`t1`.`contact_id` IS NOT NULL) THEN `t1`.`contact_id` END) AS `a0`
  FROM `app`.`contacts` AS `t0`
  LEFT JOIN `app`.`conversations` AS `t1` ON `t1`.`contact_id` = `t0`.`id` AND (SELECT 1
  FROM `app`.`contacts` AS `t8`
  WHERE `t1`.`contact_id` = `t8`.`id`) = 1 AND (`t1`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`account_id`) > 4, `t1`.`account_id` + 0, `t1`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (`t1`.`deleted_at` <=> NULL) AND ((`t1`.`assignee_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`assignee_id`) > 4, `t1`.`assignee_id` + 0, `t1`.`assignee_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))) OR (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t2`
  WHERE `t2`.`id` = `t1`.`inbox_id` AND (`t2`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t2`.`account_id`) > 4, `t2`.`account_id` + 0, `t2`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND EXISTS(SELECT 1
  FROM `app`.`inbox_members` AS `t4`
  WHERE `t4`.`inbox_id` = `t2`.`id` AND (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t5`
  WHERE `t5`.`id` = `t4`.`inbox_id` AND (`t5`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t5`.`account_id`) > 4, `t5`.`account_id` + 0, `t5`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t6`
  WHERE `t6`.`id` = `t4`.`inbox_id`) = 1 AND (SELECT 1
  FROM `app`.`inboxes` AS `t7`
  WHERE `t4`.`inbox_id` = `t7`.`id`) = 1 AND (`t4`.`user_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t4`.`user_id`) > 4, `t4`.`user_id` + 0, `t4`.`user_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))))))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t3`
  WHERE `t3`.`id` = `t1`.`inbox_id`) = 1)))
  WHERE `t0`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t0`.`account_id`) > 4, `t0`.`account_id` + 0, `t0`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (NOT EXISTS(SELECT 1
  FROM `app`.`conversations` AS `t9`
  LEFT JOIN `app`.`messages` AS `t17` ON `t17`.`conversation_id` = `t9`.`id` AND (SELECT 1
  FROM `app`.`conversations` AS `t26`
  WHERE `t17`.`conversation_id` = `t26`.`id`) = 1 AND (`t17`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t17`.`account_id`) > 4, `t17`.`account_id` + 0, `t17`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND ((CASE WHEN EXISTS(SELECT 1
  FROM `app`.`conversations` AS `t18`
  WHERE `t18`.`id` = `t17`.`conversation_id` AND (`t18`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t18`.`account_id`) > 4, `t18`.`account_id` + 0, `t18`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (`t18`.`deleted_at` <=> NULL) AND ((`t18`.`assignee_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t18`.`assignee_id`) > 4, `t18`.`assignee_id` + 0, `t18`.`assignee_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))) OR (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t19`
  WHERE `t19`.`id` = `t18`.`inbox_id` AND (`t19`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t19`.`account_id`) > 4, `t19`.`account_id` + 0, `t19`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND EXISTS(SELECT 1
  FROM `app`.`inbox_members` AS `t21`
  WHERE `t21`.`inbox_id` = `t19`.`id` AND (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t22`
  WHERE `t22`.`id` = `t21`.`inbox_id` AND (`t22`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t22`.`account_id`) > 4, `t22`.`account_id` + 0, `t22`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t23`
  WHERE `t23`.`id` = `t21`.`inbox_id`) = 1 AND (SELECT 1
  FROM `app`.`inboxes` AS `t24`
  WHERE `t21`.`inbox_id` = `t24`.`id`) = 1 AND (`t21`.`user_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t21`.`user_id`) > 4, `t21`.`user_id` + 0, `t21`.`user_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))))))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t20`
  WHERE `t20`.`id` = `t18`.`inbox_id`) = 1)))) THEN 1 ELSE 0 END = 1) AND (SELECT 1
  FROM `app`.`conversations` AS `t25`
  WHERE `t25`.`id` = `t17`.`conversation_id`) = 1))
  WHERE `t9`.`contact_id` = `t0`.`id` AND (SELECT 1
  FROM `app`.`contacts` AS `t16`
  WHERE `t9`.`contact_id` = `t16`.`id`) = 1 AND (`t9`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t9`.`account_id`) > 4, `t9`.`account_id` + 0, `t9`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (`t9`.`deleted_at` <=> NULL) AND ((`t9`.`assignee_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t9`.`assignee_id`) > 4, `t9`.`assignee_id` + 0, `t9`.`assignee_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))) OR (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t10`
  WHERE `t10`.`id` = `t9`.`inbox_id` AND (`t10`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t10`.`account_id`) > 4, `t10`.`account_id` + 0, `t10`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND EXISTS(SELECT 1
  FROM `app`.`inbox_members` AS `t12`
  WHERE `t12`.`inbox_id` = `t10`.`id` AND (EXISTS(SELECT 1
  FROM `app`.`inboxes` AS `t13`
  WHERE `t13`.`id` = `t12`.`inbox_id` AND (`t13`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t13`.`account_id`) > 4, `t13`.`account_id` + 0, `t13`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t14`
  WHERE `t14`.`id` = `t12`.`inbox_id`) = 1 AND (SELECT 1
  FROM `app`.`inboxes` AS `t15`
  WHERE `t12`.`inbox_id` = `t15`.`id`) = 1 AND (`t12`.`user_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t12`.`user_id`) > 4, `t12`.`user_id` + 0, `t12`.`user_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))))))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t11`
  WHERE `t11`.`id` = `t9`.`inbox_id`) = 1))) AND `t17`.`conversation_id` IS NOT NULL))) AS `r`
  GROUP BY `r`.`k0`) AS `g`
  WHERE 1 = 1
  ORDER BY `g`.`k0` IS NULL ASC, `g`.`k0` ASC
  LIMIT 101;

-- a table declared in place
SELECT CAST(`t0`.`id` + 0 AS CHAR), LEFT(`t1`.`name`, 64001), CAST(`t0`.`status` + 0 AS CHAR), CASE WHEN false THEN `t0`.`account_id` END, CASE WHEN false THEN `t0`.`inbox_id` END, CASE WHEN false THEN `t0`.`id` END, CASE WHEN false THEN `t0`.`created_at` END, CASE WHEN false THEN `t0`.`status` END, (SELECT `w`.`id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`name` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), CAST(COLLATION((SELECT `w`.`name` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0)) = ? AS SIGNED)
  FROM `app`.`conversations` AS `t0`
  LEFT JOIN `app`.`inboxes` AS `t1` ON `t1`.`id` = `t0`.`inbox_id` AND (SELECT 1
  FROM `app`.`inboxes` AS `t2`
  WHERE `t2`.`id` = `t0`.`inbox_id`) = 1 AND (`t1`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`account_id`) > 4, `t1`.`account_id` + 0, `t1`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))
  WHERE `t0`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t0`.`account_id`) > 4, `t0`.`account_id` + 0, `t0`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (`t0`.`created_at` >= (CAST(? AS DATETIME(6))) AND `t0`.`created_at` < (CAST(? AS DATETIME(6))))
  ORDER BY `t0`.`status` DESC, `t0`.`id` DESC
  LIMIT 2;

-- its second page
SELECT CAST(`t0`.`id` + 0 AS CHAR), LEFT(`t1`.`name`, 64001), CAST(`t0`.`status` + 0 AS CHAR), CASE WHEN false THEN `t0`.`account_id` END, CASE WHEN false THEN `t0`.`inbox_id` END, CASE WHEN false THEN `t0`.`id` END, CASE WHEN false THEN `t0`.`created_at` END, CASE WHEN false THEN `t0`.`status` END, (SELECT `w`.`id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`name` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), CAST(((SELECT count(*)
  FROM information_schema.columns
  WHERE table_schema = ? AND table_name = ? AND CAST(CONCAT_WS(' ', column_name, column_type, is_nullable) AS BINARY) IN (CAST(? AS BINARY), CAST(? AS BINARY))) >= 2) AND (COLLATION((SELECT `w`.`name` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0)) = ?) AS SIGNED)
  FROM `app`.`conversations` AS `t0`
  LEFT JOIN `app`.`inboxes` AS `t1` ON `t1`.`id` = `t0`.`inbox_id` AND (SELECT 1
  FROM `app`.`inboxes` AS `t2`
  WHERE `t2`.`id` = `t0`.`inbox_id`) = 1 AND (`t1`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`account_id`) > 4, `t1`.`account_id` + 0, `t1`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))
  WHERE `t0`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t0`.`account_id`) > 4, `t0`.`account_id` + 0, `t0`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND (`t0`.`status` IS NOT NULL AND (`t0`.`status` <= ? AND (`t0`.`status` < ? OR (`t0`.`status` = ? AND `t0`.`id` < ?))))
  ORDER BY `t0`.`status` DESC, `t0`.`id` DESC
  LIMIT 2;
SELECT CAST(`t0`.`id` + 0 AS CHAR), LEFT(`t1`.`name`, 64001), CAST(`t0`.`status` + 0 AS CHAR), CASE WHEN false THEN `t0`.`account_id` END, CASE WHEN false THEN `t0`.`inbox_id` END, CASE WHEN false THEN `t0`.`id` END, CASE WHEN false THEN `t0`.`created_at` END, CASE WHEN false THEN `t0`.`status` END, (SELECT `w`.`id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`name` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), CAST(((SELECT count(*)
  FROM information_schema.columns
  WHERE table_schema = ? AND table_name = ? AND CAST(CONCAT_WS(' ', column_name, column_type, is_nullable) AS BINARY) IN (CAST(? AS BINARY), CAST(? AS BINARY))) >= 2) AND (COLLATION((SELECT `w`.`name` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0)) = ?) AS SIGNED)
  FROM `app`.`conversations` AS `t0`
  LEFT JOIN `app`.`inboxes` AS `t1` ON `t1`.`id` = `t0`.`inbox_id` AND (SELECT 1
  FROM `app`.`inboxes` AS `t2`
  WHERE `t2`.`id` = `t0`.`inbox_id`) = 1 AND (`t1`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`account_id`) > 4, `t1`.`account_id` + 0, `t1`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)))
  WHERE `t0`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t0`.`account_id`) > 4, `t0`.`account_id` + 0, `t0`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY)) AND `t0`.`status` IS NULL
  ORDER BY `t0`.`id` DESC
  LIMIT 2;

-- a tenant through a parent
SELECT CAST(`t0`.`id` + 0 AS CHAR), (SELECT `w`.`account_id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), (SELECT `w`.`id` AS `v`
  FROM `app`.`inboxes` AS `w`
  WHERE 1 = 0), CASE WHEN false THEN `t0`.`inbox_id` END, CASE WHEN false THEN `t0`.`id` END, CAST(1 = 1 AS SIGNED)
  FROM `app`.`inbox_members` AS `t0`
  WHERE (`t0`.`inbox_id`) IN (SELECT `t1`.`id`
  FROM `app`.`inboxes` AS `t1`
  WHERE `t1`.`account_id` = ? AND (CAST(CONVERT((IF(COERCIBILITY(`t1`.`account_id`) > 4, `t1`.`account_id` + 0, `t1`.`account_id`)) USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))) AND (SELECT 1
  FROM `app`.`inboxes` AS `t2`
  WHERE `t2`.`id` = `t0`.`inbox_id`) = 1
  ORDER BY `t0`.`id` ASC
  LIMIT 101;

-- a tenant in a text column
SELECT CAST(`t0`.`id` + 0 AS CHAR), CASE WHEN false THEN `t0`.`name` END, CASE WHEN false THEN `t0`.`id` END, CAST(COLLATION(CASE WHEN false THEN `t0`.`name` END) = ? AS SIGNED)
  FROM `app`.`inboxes` AS `t0`
  WHERE `t0`.`name` = (CONVERT(CONVERT(? USING utf8mb4) USING `utf8mb4`) COLLATE `utf8mb4_0900_ai_ci`) AND (CAST(CONVERT(`t0`.`name` USING utf8mb4) AS BINARY)) = (CAST(? AS BINARY))
  ORDER BY `t0`.`id` ASC
  LIMIT 101;

