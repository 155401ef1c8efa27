-- The statistics behind a large batch or a snapshot.
-- x0 is island, x1 is bill_length_mm, x2 is body_mass_g, x3 is sex.
-- each class's totals
SELECT *
FROM (
  SELECT
    0 AS part,
    label,
    CAST(NULL AS VARCHAR) AS v0,
    CAST(count(*) AS DOUBLE) AS n0,
    CAST(count(x1) AS DOUBLE) AS n1,
    CAST(avg(x1) AS DOUBLE) AS n2,
    CAST(var_pop(x1) AS DOUBLE) AS n3,
    CAST(count(x2) AS DOUBLE) AS n4,
    CAST(avg(x2) AS DOUBLE) AS n5,
    CAST(var_pop(x2) AS DOUBLE) AS n6
  FROM (
    SELECT
      CAST(t."species" AS VARCHAR) COLLATE "C" AS label,
      CASE WHEN isfinite(t."bill_length_mm") THEN t."bill_length_mm" END AS x1,
      CASE WHEN isfinite(CAST(t."body_mass_g" AS DOUBLE)) THEN CAST(t."body_mass_g" AS DOUBLE) END AS x2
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
  CAST(count(*) AS DOUBLE) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT
    CAST(t."species" AS VARCHAR) COLLATE "C" AS label,
    CAST(t."island" AS VARCHAR) COLLATE "C" AS x0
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
  CAST(count(*) AS DOUBLE) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT
    CAST(t."species" AS VARCHAR) COLLATE "C" AS label,
    CAST(t."sex" AS VARCHAR) COLLATE "C" AS x3
  FROM "penguins" AS t
  WHERE t."species" IS NOT NULL
) AS training
WHERE x3 IS NOT NULL
GROUP BY label, x3;
