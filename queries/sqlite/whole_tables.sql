-- The statistics behind a large batch or a snapshot.
-- x0 is island, x1 is bill_length_mm, x2 is body_mass_g, x3 is sex.
-- each class's totals
SELECT *
FROM (
  SELECT
    0 AS part,
    label,
    CAST(NULL AS TEXT) AS v0,
    CAST(count(*) AS REAL) AS n0,
    CAST(count(*) - count(*) FILTER (WHERE x1 IS NULL) AS REAL) AS n1,
    CAST(total(x1) AS REAL) AS n2,
    CAST(total(x1 * x1) AS REAL) AS n3,
    CAST(count(*) - count(*) FILTER (WHERE x2 IS NULL) AS REAL) AS n4,
    CAST(total(x2) AS REAL) AS n5,
    CAST(total(x2 * x2) AS REAL) AS n6,
    CAST(count(*) FILTER (WHERE x1 > 1.7976931348623157e308 OR x2 > 1.7976931348623157e308) AS REAL) AS n7
  FROM (
    SELECT
      CAST(t."species" AS TEXT) COLLATE BINARY AS label,
      t."bill_length_mm" AS x1,
      t."body_mass_g" AS x2
    FROM "penguins" AS t
    WHERE t."species" IS NOT NULL
  ) AS training
  GROUP BY label
  LIMIT 10001
) AS classes
UNION ALL
-- the values of x0
SELECT
  1 AS part,
  label,
  x0 AS v0,
  CAST(count(*) AS REAL) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT
    CAST(t."species" AS TEXT) COLLATE BINARY AS label,
    CAST(t."island" AS TEXT) COLLATE BINARY AS x0
  FROM "penguins" AS t
  WHERE t."species" IS NOT NULL
) AS training
WHERE x0 IS NOT NULL
GROUP BY label, x0
UNION ALL
-- the values of x3
SELECT
  2 AS part,
  label,
  x3 AS v0,
  CAST(count(*) AS REAL) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT
    CAST(t."species" AS TEXT) COLLATE BINARY AS label,
    CAST(t."sex" AS TEXT) COLLATE BINARY AS x3
  FROM "penguins" AS t
  WHERE t."species" IS NOT NULL
) AS training
WHERE x3 IS NOT NULL
GROUP BY label, x3;
