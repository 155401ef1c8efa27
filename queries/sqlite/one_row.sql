-- The statistics behind predict({'island': 'Dream', 'bill_length_mm': 45, 'body_mass_g': 3500}).
-- x0 is island, x1 is bill_length_mm, x2 is body_mass_g.
-- each class's totals
SELECT *
FROM (
  SELECT
    0 AS part,
    label,
    CAST(count(*) AS REAL) AS n0,
    CAST(count(*) - count(*) FILTER (WHERE x0 IS NULL) AS REAL) AS n1,
    CAST(count(*) FILTER (WHERE x0 = 'Dream') AS REAL) AS n2,
    CAST(count(*) - count(*) FILTER (WHERE x1 IS NULL) AS REAL) AS n3,
    CAST(total(x1) AS REAL) AS n4,
    CAST(total(x1 * x1) AS REAL) AS n5,
    CAST(count(*) - count(*) FILTER (WHERE x2 IS NULL) AS REAL) AS n6,
    CAST(total(x2) AS REAL) AS n7,
    CAST(total(x2 * x2) AS REAL) AS n8,
    CAST(count(*) FILTER (WHERE x1 > 1.7976931348623157e308 OR x2 > 1.7976931348623157e308) AS REAL) AS n9
  FROM (
    SELECT
      CAST(t."species" AS TEXT) COLLATE BINARY AS label,
      CAST(t."island" AS TEXT) COLLATE BINARY AS x0,
      t."bill_length_mm" AS x1,
      t."body_mass_g" AS x2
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
  CAST(count(DISTINCT x0) AS REAL) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT
    CAST(t."species" AS TEXT) COLLATE BINARY AS label,
    CAST(t."island" AS TEXT) COLLATE BINARY AS x0
  FROM "penguins" AS t
  WHERE t."species" IS NOT NULL
) AS training;
