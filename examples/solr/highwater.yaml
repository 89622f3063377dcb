# Indexes each product with its features and its reviews' stars.
#
#   psql "$SHOP_URL" --file shop.sql
#   bin/solr create -c products
#   SOLR_URL=solr://localhost:8983 highwater run
#
# The endings `_t`, `_d`, `_txt` and `_is` pick dynamic fields of Solr's default configuration.
source: ${SHOP_URL}
target: ${SOLR_URL}
tables:
  products:
    mode: merge
    # The first crawl. Each array fills a multi-valued field.
    query: |
      SELECT p.id, p.name AS name_t, p.price AS price_d,
        ARRAY(SELECT description FROM feature WHERE product_id = p.id ORDER BY 1) AS features_txt,
        ARRAY(SELECT stars FROM review WHERE product_id = p.id ORDER BY 1) AS stars_is
      FROM product p
    delta:
      # A product is indexed again when it changes, or one of its children does. A deleted child leaves nothing to
      # find, so whatever deletes one should touch its product.
      keys: |
        SELECT id FROM product WHERE changed > '${dih.last_index_time}'
        UNION SELECT product_id FROM feature WHERE changed > '${dih.last_index_time}'
        UNION SELECT product_id FROM review WHERE changed > '${dih.last_index_time}'
      rows: |
        SELECT p.id, p.name AS name_t, p.price AS price_d,
          ARRAY(SELECT description FROM feature WHERE product_id = p.id ORDER BY 1) AS features_txt,
          ARRAY(SELECT stars FROM review WHERE product_id = p.id ORDER BY 1) AS stars_is
        FROM product p WHERE p.id = '${dih.delta.id}'
    deletes: {missing_from: SELECT id FROM product}
