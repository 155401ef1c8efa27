-- The statistics behind predict({'island': 'Dream', 'bill_length_mm': 45, 'body_mass_g': 3500}).
-- x0 is island, x1 is bill_length_mm, x2 is body_mass_g.
-- each class's totals
SELECT *
FROM (
  SELECT
    0 AS part,
    label,
    CAST(count(*) AS DOUBLE) AS n0,
    CAST(count(x0) AS DOUBLE) AS n1,
    CAST(count(CASE WHEN x0 = 'Dream' THEN 1 END) AS DOUBLE) AS n2,
    CAST(count(x1) AS DOUBLE) AS n3,
    CAST(avg(x1) AS DOUBLE) AS n4,
    CAST(var_pop(x1) AS DOUBLE) AS n5,
    CAST(count(x2) AS DOUBLE) AS n6,
    CAST(avg(x2) AS DOUBLE) AS n7,
    CAST(var_pop(x2) AS DOUBLE) AS n8
  FROM (
    SELECT
      CONVERT(t.`species` USING utf8mb4) COLLATE utf8mb4_0900_bin AS label,
      CONVERT(t.`island` USING utf8mb4) COLLATE utf8mb4_0900_bin AS x0,
      t.`bill_length_mm` AS x1,
      CAST(t.`body_mass_g` AS DOUBLE) AS x2
    FROM `penguins` AS t
    WHERE t.`species` IS NOT NULL
  ) AS training
  GROUP BY label
  LIMIT 10001
) AS classes
UNION ALL
-- how many values each column holds
SELECT
  1 AS part,
  CAST(NULL AS CHAR CHARACTER SET utf8mb4) AS label,
  CAST(count(DISTINCT x0) AS DOUBLE) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT
    CONVERT(t.`species` USING utf8mb4) COLLATE utf8mb4_0900_bin AS label,
    CONVERT(t.`island` USING utf8mb4) COLLATE utf8mb4_0900_bin AS x0
  FROM `penguins` AS t
  WHERE t.`species` IS NOT NULL
) AS training;
