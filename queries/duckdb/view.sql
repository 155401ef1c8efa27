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
    sum(x1_n * x1_centre) OVER each_group / nullif(sum(x1_n) OVER each_group, 0) AS x1_all
  FROM nb_classes
  WINDOW each_group AS ()
),
nb_model AS (
  SELECT
    label,
    CASE WHEN count(share) OVER () = count(*) OVER () AND min(lightest) OVER () > 0 THEN ln(nullif(share, 0)) END AS log_prior,
    coalesce(x1_centre, x1_all) AS x1_mean,
    CASE
      WHEN x1_deviation > 0 AND x1_n > 0 THEN x1_deviation / (x1_n - 0)
      WHEN min(x1_min) OVER each_group < max(x1_max) OVER each_group AND sum(x1_n) OVER each_group > 0
      THEN nullif(sum(x1_deviation + x1_n * (x1_centre - x1_all) * (x1_centre - x1_all)) OVER each_group / (sum(x1_n) OVER each_group - 0), 0)
    END AS x1_variance
  FROM nb_pooled
  WINDOW each_group AS ()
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
nb_groups AS (
  SELECT
    list(m.label ORDER BY m.label ASC) AS label,
    list(m.log_prior ORDER BY m.label ASC) AS log_prior,
    list(m.x1_mean ORDER BY m.label ASC) AS x1_mean,
    list(m.x1_variance ORDER BY m.label ASC) AS x1_variance
  FROM nb_model AS m
),
nb_index AS (
  SELECT list(held ORDER BY bucket ASC) AS entries
  FROM range(8192) AS buckets (bucket)
  LEFT JOIN (
    SELECT CAST(hash(entry) % 8192 AS BIGINT) AS bucket, map(list(entry), list(amounts)) AS held
    FROM (
    SELECT
      (spelling || ' ' || CAST(code + 0 AS VARCHAR) || ' ' || CAST(term AS VARCHAR)) AS entry,
      list(amount ORDER BY label ASC) AS amounts
    FROM nb_terms
    GROUP BY term, code, spelling
  ) AS by_value
    GROUP BY bucket
  ) AS filled USING (bucket)
)
SELECT
  r.c0 AS "species",
  r.c1 AS "island",
  r.c2 AS "bill_length_mm",
  r.c3 AS "body_mass_g",
  r.c4 AS "sex",
  r.a0 AS "prediction",
  r.a1 AS "probability"
FROM (
  SELECT
    *,
    CASE WHEN CASE WHEN r.joint[r.chosen] > -1e299 THEN r.joint[r.chosen] END >= best - 1e-09 THEN r.label[r.chosen] END AS a0,
    CASE WHEN CASE WHEN r.joint[r.chosen] > -1e299 THEN r.joint[r.chosen] END >= best - 1e-09 THEN CASE WHEN r.joint[r.chosen] - best > -500 THEN exp(r.joint[r.chosen] - best) ELSE 0 END / all_odds END AS a1
  FROM (
    SELECT
      *,
      list_min(list_transform(r.places, lambda k: CASE WHEN CASE WHEN r.joint[k] > -1e299 THEN r.joint[k] END >= best - 1e-09 THEN k END)) AS chosen
    FROM (
      SELECT
        *,
        CASE WHEN best > -1e299 THEN list_sum(list_transform(r.places, lambda k: CASE WHEN r.joint[k] - best > -500 THEN exp(r.joint[k] - best) ELSE 0 END)) END AS all_odds
      FROM (
        SELECT *, list_max(list_transform(r.places, lambda k: r.joint[k])) AS best
        FROM (
          SELECT
            *,
            list_transform(r.places, lambda k: r.log_prior[k]
            + CASE WHEN r.x1 IS NULL OR r.x1_variance[k] IS NULL THEN 0 ELSE -0.5e0 * (
                ln(6.283185307179586e0 * r.x1_variance[k])
                + power(least(abs(r.x1 - r.x1_mean[k]) / sqrt(r.x1_variance[k]), 1e145), 2)
              ) END
            + coalesce(list_sum(list_transform(r.found, lambda amounts: amounts[k])), 0)) AS joint
          FROM (
            SELECT
              *,
              list_transform([
                (spelling0 || ' ' || CAST(CAST(0 AS DOUBLE) + 0 AS VARCHAR) || ' ' || CAST(0 AS VARCHAR))
              ], lambda entry: r.all_terms[CAST(hash(entry) % 8192 AS BIGINT) + 1][entry]) AS found
            FROM (
              SELECT *, (SELECT entries FROM nb_index) AS all_terms
              FROM (
                SELECT
                  r.*,
                  g.label AS label,
                  g.log_prior AS log_prior,
                  g.x1_mean AS x1_mean,
                  g.x1_variance AS x1_variance,
                  generate_series(1, len(g.label)) AS places
                FROM (
                  SELECT *, x0 AS spelling0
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
                ) AS r
                LEFT JOIN nb_groups AS g ON 1 = 1
              ) AS r
            ) AS r
          ) AS r
        ) AS r
      ) AS r
    ) AS r
  ) AS r
) AS r;
