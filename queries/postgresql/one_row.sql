-- The statistics behind predict({'island': 'Dream', 'bill_length_mm': 45, 'body_mass_g': 3500}).
-- x0 is island, x1 is bill_length_mm, x2 is body_mass_g.
-- each class's totals
SELECT *
FROM (
  SELECT
    0 AS part,
    label,
    CAST(count(*) AS DOUBLE PRECISION) AS n0,
    CAST(count(*) - count(*) FILTER (WHERE x0 IS NULL) AS DOUBLE PRECISION) AS n1,
    CAST(count(*) FILTER (WHERE x0 = 'Dream') AS DOUBLE PRECISION) AS n2,
    CAST(count(*) - count(*) FILTER (WHERE x1 IS NULL) AS DOUBLE PRECISION) AS n3,
    CAST(avg(x1) AS DOUBLE PRECISION) AS n4,
    CAST(var_pop(x1) AS DOUBLE PRECISION) AS n5,
    CAST(count(*) - count(*) FILTER (WHERE x2 IS NULL) AS DOUBLE PRECISION) AS n6,
    CAST(avg(x2) AS DOUBLE PRECISION) AS n7,
    CAST(var_pop(x2) AS DOUBLE PRECISION) AS n8
  FROM (
    SELECT
      CAST(t."species" AS TEXT) COLLATE "C" AS label,
      CAST(t."island" AS TEXT) COLLATE "C" AS x0,
      t."bill_length_mm" AS x1,
      CAST(t."body_mass_g" AS DOUBLE PRECISION) AS x2
    FROM "penguins" AS t
    WHERE t."species" IS NOT NULL
  ) AS training
  GROUP BY label
  LIMIT 10001
) AS classes
UNION ALL
-- how many values each column holds
SELECT
  1 AS part,
  CAST(NULL AS TEXT) AS label,
  CAST(count(x0) AS DOUBLE PRECISION) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT x0
  FROM (
    SELECT
      CAST(t."species" AS TEXT) COLLATE "C" AS label,
      CAST(t."island" AS TEXT) COLLATE "C" AS x0
    FROM "penguins" AS t
    WHERE t."species" IS NOT NULL
  ) AS training
  GROUP BY x0
) AS held;
