-- From staged pages and links to numbered entities, numbered pages and resolved links.

CREATE MACRO clean(title) AS nfc_normalize(trim(title));

CREATE MACRO is_article(title) AS title <> '' AND NOT regexp_matches(
    title,
    '^:?((file|image|media|category|template|module|mediawiki|wikipedia|wp|help|portal|draft|user'
    || '|special)( talk)?|talk|wikt|wiktionary|wikisource|wikiquote|commons|iarchive|doi):[^ ]',
    'i'
);

CREATE TABLE page_rows AS
SELECT * EXCLUDE (whole) REPLACE (clean(title) AS title, clean(redirect) AS redirect)
FROM staged_pages
WHERE is_article(clean(title));

-- A title given twice is one page. Pages with links come first, each kind in random order.
CREATE TABLE pages AS
SELECT
    title,
    (row_number() OVER (ORDER BY sum(link_count) = 0, min(random_order), title) - 1)::INT AS page,
    sum(link_count)::BIGINT AS link_count,
    min(random_order) AS random_order,
    bool_or(disambiguation) OR title LIKE '% (disambiguation)' AS disambiguation,
    min(nullif(trim(qid), '')) AS qid,
    min(nullif(trim(url), '')) AS url,
    max(views) AS views,
    min(type) AS type
FROM page_rows
WHERE redirect IS NULL
GROUP BY title;

-- A page wins over a redirect of the same title. A chain that never ends is a loop: it has no target.
CREATE TABLE redirects AS
WITH RECURSIVE
    hops AS (
        SELECT title, min(redirect) AS target
        FROM page_rows ANTI JOIN pages USING (title)
        GROUP BY title
    ),
    chains(title, target, length) AS (
        SELECT title, target, 1 FROM hops
        UNION ALL
        SELECT chains.title, hops.target, length + 1
        FROM chains JOIN hops ON hops.title = chains.target
        WHERE length < 32
    )
SELECT title, CASE WHEN max(length) < 32 THEN arg_max(target, length) END AS target
FROM chains
GROUP BY title;

-- Each spelling of a link target, with the entity that it leads to.
CREATE TABLE targets AS
WITH
    spellings AS (
        SELECT DISTINCT target AS spelling FROM staged_links SEMI JOIN page_rows USING (chunk, row)
        UNION SELECT title FROM redirects
        UNION SELECT title FROM pages
    ),
    followed AS (
        SELECT spelling, if(redirects.title IS NULL, clean(spelling), target) AS title
        FROM spellings LEFT JOIN redirects ON redirects.title = clean(spelling)
    )
SELECT spelling, title, (dense_rank() OVER (ORDER BY title))::INT AS title_number
FROM followed ANTI JOIN (FROM pages WHERE disambiguation) USING (title)
WHERE is_article(title) AND title NOT LIKE '% (disambiguation)';

CREATE TABLE placed_pages AS
SELECT chunk, row, page, pages.title, pages.disambiguation
FROM page_rows JOIN pages USING (title)
WHERE redirect IS NULL;

CREATE TABLE raw_links AS
SELECT chunk, row, page, title_number, key, letter_case, first_word, end_word, line
FROM staged_links
JOIN placed_pages USING (chunk, row)
JOIN targets ON spelling = target;

CREATE TABLE entities AS
WITH
    linked AS (
        SELECT title_number, count(*) AS in_links, sum(links) AS links, sum(lower) AS lower
        FROM (
            SELECT title_number, count(*) AS links, count_if(letter_case = 0) AS lower
            FROM raw_links
            GROUP BY title_number, page
        )
        GROUP BY title_number
    )
SELECT
    (row_number() OVER (ORDER BY in_links DESC NULLS LAST, title_number) - 1)::INT AS entity,
    title_number,
    title,
    qid,
    url,
    type,
    coalesce(in_links, 0) AS in_links,
    coalesce(links, 0)::BIGINT AS links,
    coalesce(lower * 255 // links, 0)::INT AS lower_case_share,
    views,
    pages.page IS NOT NULL AS has_page
FROM (SELECT DISTINCT title_number, title FROM targets)
LEFT JOIN linked USING (title_number)
LEFT JOIN pages USING (title)
ORDER BY entity;

CREATE TABLE links AS
SELECT raw_links.* EXCLUDE (title_number), entity
FROM raw_links JOIN entities USING (title_number)
ORDER BY chunk;

DROP TABLE raw_links;
