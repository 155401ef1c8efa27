-- The same row with sex='male', under by='sex'.
-- x0 is island, x1 is bill_length_mm, x2 is body_mass_g.
-- each class's totals
SELECT
  0 AS part,
  k0,
  label,
  CAST(count(*) AS DOUBLE) AS n0,
  CAST(count(x0) AS DOUBLE) AS n1,
  CAST(count_if(x0 = 'Dream') AS DOUBLE) AS n2,
  CAST(count(x1) AS DOUBLE) AS n3,
  CAST(avg(x1) AS DOUBLE) AS n4,
  CAST(var_pop(x1) AS DOUBLE) AS n5,
  CAST(count(x2) AS DOUBLE) AS n6,
  CAST(avg(x2) AS DOUBLE) AS n7,
  CAST(var_pop(x2) AS DOUBLE) AS n8
FROM (
  SELECT
    CAST(t."sex" AS VARCHAR) COLLATE "C" AS k0,
    CAST(t."species" AS VARCHAR) COLLATE "C" AS label,
    CAST(t."island" AS VARCHAR) COLLATE "C" AS x0,
    CASE WHEN isfinite(t."bill_length_mm") THEN t."bill_length_mm" END AS x1,
    CASE WHEN isfinite(CAST(t."body_mass_g" AS DOUBLE)) THEN CAST(t."body_mass_g" AS DOUBLE) END AS x2
  FROM "penguins" AS t
  WHERE t."species" IS NOT NULL
    AND (CAST(t."sex" AS VARCHAR) COLLATE "C" IN ('male'))
) AS training
GROUP BY k0, label
UNION ALL
-- how many values each column holds
SELECT
  1 AS part,
  k0,
  CAST(NULL AS VARCHAR) AS label,
  CAST(count(x0) AS DOUBLE) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT k0, x0
  FROM (
    SELECT
      CAST(t."sex" AS VARCHAR) COLLATE "C" AS k0,
      CAST(t."species" AS VARCHAR) COLLATE "C" AS label,
      CAST(t."island" AS VARCHAR) COLLATE "C" AS x0
    FROM "penguins" AS t
    WHERE t."species" IS NOT NULL
      AND (CAST(t."sex" AS VARCHAR) COLLATE "C" IN ('male'))
  ) AS training
  GROUP BY k0, GROUPING SETS (x0)
) AS held
GROUP BY k0
UNION ALL
-- every class
SELECT
  2 AS part,
  CAST(NULL AS VARCHAR) AS k0,
  label,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT CAST(t."species" AS VARCHAR) COLLATE "C" AS label
  FROM "penguins" AS t
  WHERE t."species" IS NOT NULL
  GROUP BY 1 LIMIT 10001
) AS labels
GROUP BY label;
