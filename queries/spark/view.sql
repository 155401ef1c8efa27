-- What sql('penguins') gives, with sex excluded.
WITH nb_training AS (
  SELECT
    CAST(t.`species` AS STRING) AS label,
    CAST(t.`island` AS STRING) AS x0,
    CASE WHEN t.`bill_length_mm` BETWEEN -1.7976931348623157e308 AND 1.7976931348623157e308 THEN t.`bill_length_mm` END AS x1,
    CASE WHEN CAST(t.`body_mass_g` AS DOUBLE) BETWEEN -1.7976931348623157e308 AND 1.7976931348623157e308 THEN CAST(t.`body_mass_g` AS DOUBLE) END AS x2
  FROM `penguins` AS t
  WHERE t.`species` IS NOT NULL
),
nb_classes AS (
  SELECT
    label,
    CAST(count(*) AS DOUBLE) AS n,
    1 AS lightest,
    CAST(count(x0) AS DOUBLE) AS x0_n,
    CAST(count(x1) AS DOUBLE) AS x1_n,
    min(x1) AS x1_min,
    max(x1) AS x1_max,
    sum(x1) / nullif(CAST(count(x1) AS DOUBLE), 0) AS x1_origin,
    CAST(count(x2) AS DOUBLE) AS x2_n,
    min(x2) AS x2_min,
    max(x2) AS x2_max,
    sum(x2) / nullif(CAST(count(x2) AS DOUBLE), 0) AS x2_origin
  FROM nb_training
  GROUP BY label
),
nb_moments AS (
  SELECT
    c.label AS label,
    max(c.n) AS n,
    max(c.lightest) AS lightest,
    max(c.x0_n) AS x0_n,
    max(c.x1_n) AS x1_n,
    max(c.x1_min) AS x1_min,
    max(c.x1_max) AS x1_max,
    max(c.x2_n) AS x2_n,
    max(c.x2_min) AS x2_min,
    max(c.x2_max) AS x2_max,
    CASE WHEN max(c.x1_min) < max(c.x1_max) THEN max(c.x1_origin) + sum((t.x1 - c.x1_origin)) / max(c.x1_n) ELSE max(c.x1_min) END AS x1_mean,
    CASE WHEN max(c.x1_min) < max(c.x1_max) THEN sum((t.x1 - c.x1_origin) * (t.x1 - c.x1_origin)) ELSE 0 END AS x1_deviation,
    CASE WHEN max(c.x2_min) < max(c.x2_max) THEN max(c.x2_origin) + sum((t.x2 - c.x2_origin)) / max(c.x2_n) ELSE max(c.x2_min) END AS x2_mean,
    CASE WHEN max(c.x2_min) < max(c.x2_max) THEN sum((t.x2 - c.x2_origin) * (t.x2 - c.x2_origin)) ELSE 0 END AS x2_deviation
  FROM nb_training AS t
  JOIN nb_classes AS c ON t.label = c.label
  GROUP BY c.label
),
nb_pooled AS (
  SELECT
    *,
    n + 1.0e0 AS share,
    sum(x1_n * x1_mean) OVER () / nullif(sum(x1_n) OVER (), 0) AS x1_all,
    sum(x2_n * x2_mean) OVER () / nullif(sum(x2_n) OVER (), 0) AS x2_all
  FROM nb_moments
),
nb_model AS (
  SELECT
    label,
    CASE WHEN count(share) OVER () = count(*) OVER () AND min(lightest) OVER () > 0 THEN ln(nullif(share, 0)) END AS log_prior,
    coalesce(x1_mean, x1_all) AS x1_mean,
    CASE
      WHEN x1_deviation > 0 AND x1_n > 0 THEN x1_deviation / (x1_n - 0)
      WHEN min(x1_min) OVER () < max(x1_max) OVER () AND sum(x1_n) OVER () > 0
      THEN nullif(sum(x1_deviation + x1_n * (x1_mean - x1_all) * (x1_mean - x1_all)) OVER () / (sum(x1_n) OVER () - 0), 0)
    END AS x1_variance,
    coalesce(x2_mean, x2_all) AS x2_mean,
    CASE
      WHEN x2_deviation > 0 AND x2_n > 0 THEN x2_deviation / (x2_n - 0)
      WHEN min(x2_min) OVER () < max(x2_max) OVER () AND sum(x2_n) OVER () > 0
      THEN nullif(sum(x2_deviation + x2_n * (x2_mean - x2_all) * (x2_mean - x2_all)) OVER () / (sum(x2_n) OVER () - 0), 0)
    END AS x2_variance
  FROM nb_pooled
),
nb_x0_counts AS (
  SELECT label, x0, CAST(count(*) AS DOUBLE) AS n
  FROM nb_training
  WHERE x0 IS NOT NULL
  GROUP BY label, x0
),
nb_x0 AS (
  SELECT
    c.label,
    v.x0,
    CASE WHEN c.x0_n = 0 THEN -ln(v.levels) ELSE ln(nullif(coalesce(f.n, 0) + 1.0e0, 0) / (c.x0_n + 1.0e0 * v.levels)) END AS log_p
  FROM (
    SELECT x0, CAST(count(*) OVER () AS DOUBLE) AS levels
    FROM nb_x0_counts
    GROUP BY x0
  ) AS v
  JOIN nb_classes AS c ON 1 = 1
  LEFT JOIN nb_x0_counts AS f ON f.label = c.label AND f.x0 = v.x0
),
nb_rows AS (
  SELECT
    monotonically_increasing_id() AS row_id,
    t.`species` AS c0,
    t.`island` AS c1,
    t.`bill_length_mm` AS c2,
    t.`body_mass_g` AS c3,
    t.`sex` AS c4,
    CAST(t.`island` AS STRING) AS x0,
    CASE WHEN t.`bill_length_mm` BETWEEN -1.7976931348623157e308 AND 1.7976931348623157e308 THEN t.`bill_length_mm` END AS x1,
    CASE WHEN CAST(t.`body_mass_g` AS DOUBLE) BETWEEN -1.7976931348623157e308 AND 1.7976931348623157e308 THEN CAST(t.`body_mass_g` AS DOUBLE) END AS x2
  FROM `penguins` AS t
),
nb_score_0 AS (
  SELECT
    r.*,
    m.label,
    m.log_prior
    + CASE WHEN r.x1 IS NULL OR m.x1_variance IS NULL THEN 0 ELSE -0.5e0 * (
        ln(6.283185307179586e0 * m.x1_variance)
        + power(least(abs(r.x1 - m.x1_mean) / sqrt(m.x1_variance), 1e150), 2)
      ) END
    + CASE WHEN r.x2 IS NULL OR m.x2_variance IS NULL THEN 0 ELSE -0.5e0 * (
        ln(6.283185307179586e0 * m.x2_variance)
        + power(least(abs(r.x2 - m.x2_mean) / sqrt(m.x2_variance), 1e150), 2)
      ) END AS score_0
  FROM nb_rows AS r
  LEFT JOIN nb_model AS m ON 1 = 1
),
nb_score_1 AS (
  SELECT
    s.*,
    s.score_0
    + CASE WHEN nb_x0.x0 IS NULL THEN 0 ELSE nb_x0.log_p END AS score_1
  FROM nb_score_0 AS s
  LEFT JOIN nb_x0 ON nb_x0.label = s.label AND nb_x0.x0 = s.x0
),
nb_scores AS (
  SELECT *, score_1 AS score, max(score_1) OVER (PARTITION BY row_id) AS best
  FROM nb_score_1
),
nb_posterior AS (
  SELECT
    *,
    CASE WHEN score - best > -500 THEN exp(score - best) ELSE 0 END / nullif(sum(CASE WHEN score - best > -500 THEN exp(score - best) ELSE 0 END) OVER (PARTITION BY row_id), 0) AS probability
  FROM nb_scores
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
  r.c0 AS `species`,
  r.c1 AS `island`,
  r.c2 AS `bill_length_mm`,
  r.c3 AS `body_mass_g`,
  r.c4 AS `sex`,
  CASE WHEN r.best IS NOT NULL THEN r.label END AS `prediction`,
  r.probability AS `probability`
FROM nb_ranked AS r
WHERE r.place = 1
ORDER BY r.row_id ASC;
