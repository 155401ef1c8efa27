-- What sql('penguins') gives, with features=('island', 'body_mass_g').
WITH nb_training AS NOT MATERIALIZED (
  SELECT *, x0 AS spelling0
  FROM (
    SELECT
      CAST(t."species" AS VARCHAR) COLLATE "C" AS label,
      CAST(t."island" AS VARCHAR) COLLATE "C" AS x0,
      CASE WHEN isfinite(CAST(t."body_mass_g" AS DOUBLE)) THEN CAST(t."body_mass_g" AS DOUBLE) END AS x1
    FROM "penguins" AS t
    WHERE t."species" IS NOT NULL
  ) AS counted
),
nb_classes AS (
  SELECT
    label,
    CAST(count(*) AS DOUBLE) AS n,
    1 AS lightest,
    CAST(count(x1) AS DOUBLE) AS x1_n,
    min(x1) AS x1_min,
    max(x1) AS x1_max,
    CASE WHEN min(x1) < max(x1) THEN avg(x1) ELSE min(x1) END AS x1_centre,
    CASE WHEN min(x1) < max(x1) THEN var_pop(x1) * count(x1) ELSE 0 END AS x1_deviation
  FROM nb_training
  GROUP BY label
),
nb_pooled AS (
  SELECT
    *,
    n + 1.0e0 AS share,
    sum(x1_n * x1_centre) OVER () / nullif(sum(x1_n) OVER (), 0) AS x1_all
  FROM nb_classes
),
nb_model AS (
  SELECT
    label,
    CASE WHEN count(share) OVER () = count(*) OVER () AND min(lightest) OVER () > 0 THEN ln(nullif(share, 0)) END AS log_prior,
    coalesce(x1_centre, x1_all) AS x1_mean,
    CASE
      WHEN x1_deviation > 0 AND x1_n > 0 THEN x1_deviation / (x1_n - 0)
      WHEN min(x1_min) OVER () < max(x1_max) OVER () AND sum(x1_n) OVER () > 0
      THEN nullif(sum(x1_deviation + x1_n * (x1_centre - x1_all) * (x1_centre - x1_all)) OVER () / (sum(x1_n) OVER () - 0), 0)
    END AS x1_variance
  FROM nb_pooled
),
nb_counts0 AS (
  SELECT label, term, code, spelling, CAST(sum(known.n) AS DOUBLE) AS n
  FROM (
    SELECT label, term, code, parts.spelling AS spelling, n
    FROM (
      SELECT label, term, CAST(0 AS DOUBLE) AS code, spelling0 AS spelling, n
      FROM (
        SELECT label, spelling0, CAST(count(*) AS DOUBLE) AS n
        FROM nb_training
        GROUP BY label, spelling0
      ) AS pack
      CROSS JOIN (SELECT 0 AS term) AS lookups
    ) AS parts
    WHERE parts.code IS NOT NULL
      AND parts.spelling IS NOT NULL
  ) AS known
  GROUP BY label, term, code, spelling
),
nb_cells0 AS (
  SELECT
    c.label AS label,
    c.class_n AS class_n,
    c.group_n AS group_n,
    c.classes AS classes,
    v.term AS term,
    v.code AS code,
    v.spelling AS spelling,
    v.value_n AS value_n,
    coalesce(f.n, 0) AS n
  FROM (
    SELECT term, code, spelling, sum(n) AS value_n
    FROM nb_counts0
    GROUP BY term, code, spelling
  ) AS v
  JOIN (
    SELECT label, n AS class_n, sum(n) OVER () AS group_n, count(*) OVER () AS classes
    FROM nb_classes
  ) AS c ON 1 = 1
  LEFT JOIN nb_counts0 AS f ON f.label = c.label AND f.term = v.term AND f.code = v.code AND f.spelling = v.spelling
),
nb_cells0_1 AS (
  SELECT
    *,
    sum(n) OVER (PARTITION BY term, label) AS total,
    CAST(count(*) OVER (PARTITION BY term, label) AS DOUBLE) AS levels
  FROM nb_cells0
),
nb_cells0_2 AS (
  SELECT
    *,
    CASE WHEN total = 0 THEN -ln(levels) WHEN n + 1.0e0 = 0 THEN (-1e300)
      ELSE ln((n + 1.0e0) / (total + 1.0e0 * levels)) END AS log_p
  FROM nb_cells0_1
),
nb_terms AS (
  SELECT label, term, code, spelling, log_p AS amount
  FROM nb_cells0_2
),
nb_rows AS MATERIALIZED (
  SELECT *, row_number() OVER () AS row_id, x0 AS spelling0
  FROM (
    SELECT
      t."species" AS c0,
      t."island" AS c1,
      t."bill_length_mm" AS c2,
      t."body_mass_g" AS c3,
      t."sex" AS c4,
      CAST(t."island" AS VARCHAR) COLLATE "C" AS x0,
      CASE WHEN isfinite(CAST(t."body_mass_g" AS DOUBLE)) THEN CAST(t."body_mass_g" AS DOUBLE) END AS x1
    FROM "penguins" AS t
  ) AS given
),
nb_asked AS (
  SELECT row_id, term, code, parts.spelling AS spelling, n
  FROM (
    SELECT row_id, term, CAST(0 AS DOUBLE) AS code, spelling0 AS spelling, 1e0 AS n
    FROM nb_rows
    CROSS JOIN (SELECT 0 AS term) AS lookups
  ) AS parts
  WHERE parts.code IS NOT NULL
    AND parts.spelling IS NOT NULL
),
nb_sums AS (
  SELECT a.row_id AS row_id, t.label AS label, sum(a.n * t.amount) AS total
  FROM nb_asked AS a
  JOIN nb_terms AS t ON a.term = t.term AND a.code = t.code AND a.spelling = t.spelling
  GROUP BY a.row_id, t.label
),
nb_scores AS (
  SELECT
    r.row_id AS row_id,
    r.c0 AS c0,
    r.c1 AS c1,
    r.c2 AS c2,
    r.c3 AS c3,
    r.c4 AS c4,
    m.label AS label,
    m.log_prior
    + CASE WHEN r.x1 IS NULL OR m.x1_variance IS NULL THEN 0 ELSE -0.5e0 * (
        ln(6.283185307179586e0 * m.x1_variance)
        + power(least(abs(r.x1 - m.x1_mean) / sqrt(m.x1_variance), 1e145), 2)
      ) END
    + coalesce(s.total, 0) AS joint
  FROM nb_rows AS r
  LEFT JOIN nb_model AS m ON 1 = 1
  LEFT JOIN nb_sums AS s ON s.row_id = r.row_id AND s.label = m.label
),
nb_possible AS (
  SELECT *, CASE WHEN joint > -1e299 THEN joint END AS score
  FROM nb_scores
),
nb_best AS (
  SELECT *, max(score) OVER (PARTITION BY row_id) AS best
  FROM nb_possible
),
nb_posterior AS (
  SELECT
    *,
    CASE WHEN score - best > -500 THEN exp(score - best) ELSE 0 END / nullif(sum(CASE WHEN score - best > -500 THEN exp(score - best) ELSE 0 END) OVER (PARTITION BY row_id), 0) AS probability
  FROM nb_best
),
nb_merit AS (
  SELECT *, score AS merit
  FROM nb_posterior
),
nb_ties AS (
  SELECT
    *,
    CASE WHEN merit >= max(merit) OVER (PARTITION BY row_id) - 1e-09 THEN 0 ELSE 1 END AS behind
  FROM nb_merit
),
nb_ranked AS (
  SELECT
    *,
    row_number() OVER (PARTITION BY row_id ORDER BY behind ASC, label ASC) AS place
  FROM nb_ties
)
SELECT
  r.c0 AS "species",
  r.c1 AS "island",
  r.c2 AS "bill_length_mm",
  r.c3 AS "body_mass_g",
  r.c4 AS "sex",
  CASE WHEN r.merit IS NOT NULL THEN r.label END AS "prediction",
  CASE WHEN r.merit IS NOT NULL THEN r.probability END AS "probability"
FROM nb_ranked AS r
WHERE r.place = 1
ORDER BY r.row_id ASC;
