-- The island read as multinomial text.
-- x0 is island.
WITH lazynb_words_x0 AS MATERIALIZED (
  SELECT label, word, sum(n) AS n
  FROM (
    SELECT label, n, token AS word
    FROM (
      SELECT label, n, element.value AS token
      FROM (
        SELECT label, 1 AS n, x0 AS piece
        FROM (
          SELECT
            CAST(t."species" AS TEXT) COLLATE BINARY AS label,
            CAST(t."island" AS TEXT) COLLATE BINARY AS x0
          FROM "penguins" AS t
          WHERE t."species" IS NOT NULL
        ) AS training
        WHERE x0 IS NOT NULL
      ) AS texts, json_each(lazynb_words(piece)) AS element
    ) AS tokens
  ) AS words
  WHERE word IS NOT NULL
  GROUP BY label, word
)
-- each class's totals
SELECT *
FROM (
  SELECT
    0 AS part,
    label,
    CAST(NULL AS TEXT) AS v0,
    CAST(count(*) AS REAL) AS n0,
    CAST(count(*) - count(*) FILTER (WHERE x0 IS NULL) AS REAL) AS n1
  FROM (
    SELECT
      CAST(t."species" AS TEXT) COLLATE BINARY AS label,
      CAST(t."island" AS TEXT) COLLATE BINARY AS x0
    FROM "penguins" AS t
    WHERE t."species" IS NOT NULL
  ) AS training
  GROUP BY label
  LIMIT 10001
) AS classes
UNION ALL
-- the words of x0
SELECT
  1 AS part,
  label,
  word AS v0,
  CAST(sum(n) AS REAL) AS n0,
  CAST(NULL AS REAL) AS n1
FROM lazynb_words_x0
WHERE (word IN ('dream'))
GROUP BY label, word
UNION ALL
-- the size of x0's vocabulary
SELECT
  2 AS part,
  CAST(NULL AS TEXT) AS label,
  CAST(NULL AS TEXT) AS v0,
  CAST(count(DISTINCT word) AS REAL) AS n0,
  CAST(NULL AS REAL) AS n1
FROM lazynb_words_x0
UNION ALL
-- all the words of x0
SELECT
  3 AS part,
  label,
  CAST(NULL AS TEXT) AS v0,
  CAST(sum(n) AS REAL) AS n0,
  CAST(NULL AS REAL) AS n1
FROM lazynb_words_x0
GROUP BY label;
