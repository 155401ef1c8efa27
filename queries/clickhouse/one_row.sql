-- The statistics behind predict({'island': 'Dream', 'bill_length_mm': 45, 'body_mass_g': 3500}).
-- x0 is island, x1 is bill_length_mm, x2 is body_mass_g.
-- each class's totals
SELECT *
FROM (
  SELECT
    0 AS part,
    label,
    CAST(count(*) AS Nullable(Float64)) AS n0,
    CAST(count(x0) AS Nullable(Float64)) AS n1,
    CAST(countIf(x0 = 'Dream') AS Nullable(Float64)) AS n2,
    CAST(count(x1) AS Nullable(Float64)) AS n3,
    CAST(avg(x1) AS Nullable(Float64)) AS n4,
    CAST(varPopStable(x1) AS Nullable(Float64)) AS n5,
    CAST(count(x2) AS Nullable(Float64)) AS n6,
    CAST(avg(x2) AS Nullable(Float64)) AS n7,
    CAST(varPopStable(x2) AS Nullable(Float64)) AS n8
  FROM (
    SELECT
      toString(t.`species`) AS label,
      toString(t.`island`) AS x0,
      CAST(t.`bill_length_mm` AS Nullable(Float64)) AS x1,
      CAST(t.`body_mass_g` AS Nullable(Float64)) AS x2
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
  CAST(NULL AS Nullable(String)) AS label,
  CAST(count(DISTINCT x0) AS Nullable(Float64)) AS n0,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (
  SELECT toString(t.`species`) AS label, toString(t.`island`) AS x0
  FROM `penguins` AS t
  WHERE t.`species` IS NOT NULL
) AS training;
