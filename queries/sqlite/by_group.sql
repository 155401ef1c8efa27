-- The same row with sex='male', under by='sex'.
-- x0 is island, x1 is bill_length_mm, x2 is body_mass_g.
-- each class's totals
SELECT
  0 AS part,
  k0,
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
    CAST(t."sex" AS TEXT) COLLATE BINARY AS k0,
    CAST(t."species" AS TEXT) COLLATE BINARY AS label,
    CAST(t."island" AS TEXT) COLLATE BINARY AS x0,
    t."bill_length_mm" AS x1,
    t."body_mass_g" AS x2
  FROM "penguins" AS t
  WHERE t."species" IS NOT NULL
    AND (CAST(t."sex" AS TEXT) COLLATE BINARY IN ('male'))
) AS training
GROUP BY k0, label
UNION ALL
-- how many values each column holds
SELECT
  1 AS part,
  k0,
  CAST(NULL AS TEXT) AS label,
  CAST(count(DISTINCT x0) AS REAL) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT
    CAST(t."sex" AS TEXT) COLLATE BINARY AS k0,
    CAST(t."species" AS TEXT) COLLATE BINARY AS label,
    CAST(t."island" AS TEXT) COLLATE BINARY AS x0
  FROM "penguins" AS t
  WHERE t."species" IS NOT NULL
    AND (CAST(t."sex" AS TEXT) COLLATE BINARY IN ('male'))
) AS training
GROUP BY k0
UNION ALL
-- every class
SELECT
  2 AS part,
  CAST(NULL AS TEXT) AS k0,
  label,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT CAST(t."species" AS TEXT) COLLATE BINARY AS label
  FROM "penguins" AS t
  WHERE t."species" IS NOT NULL
  GROUP BY 1 LIMIT 10001
) AS labels
GROUP BY label;
