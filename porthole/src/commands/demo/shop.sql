CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price NUMERIC(8, 2) NOT NULL);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY, customer TEXT NOT NULL, buyer TEXT NOT NULL, placed DATE NOT NULL, status TEXT NOT NULL,
  total NUMERIC(8, 2)
);
CREATE TABLE order_lines (
  id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders, product_id INTEGER NOT NULL REFERENCES products,
  quantity INTEGER NOT NULL
);
CREATE INDEX orders_by_customer ON orders (customer, placed);
CREATE INDEX lines_by_order ON order_lines (order_id);
CREATE INDEX lines_by_product ON order_lines (product_id);

INSERT INTO products (name, price) VALUES
  ('Brass porthole', 189.00), ('Mooring rope, 20 m', 42.50), ('Fender', 27.90), ('Anchor light', 64.00),
  ('Bilge pump', 118.25), ('Teak oil', 16.75), ('Shackle', 4.20);

WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)
INSERT INTO orders (id, customer, buyer, placed, status)
SELECT 1000 + i, CASE WHEN i % 5 IN (0, 2) THEN 'acme' WHEN i % 5 IN (1, 4) THEN 'globex' ELSE 'initech' END,
  'user-' || (1 + i % 4),
  date('2025-01-06', '+' || (i * 11) || ' days'),
  CASE WHEN i > 56 THEN 'open' WHEN i % 13 = 0 THEN 'refunded' ELSE 'shipped' END
FROM n;

INSERT INTO order_lines (order_id, product_id, quantity)
SELECT o.id, p.id, 1 + (o.id % 5) * p.id % 7 FROM orders o JOIN products p ON (o.id + p.id * p.id) % 3 = 0 ORDER BY 1, 2;
INSERT INTO order_lines (order_id, product_id, quantity)
SELECT id, 1 + id % 7, 2 FROM orders WHERE id NOT IN (SELECT order_id FROM order_lines);

UPDATE orders SET total = (
  SELECT round(sum(quantity * price), 2) FROM order_lines JOIN products ON products.id = product_id WHERE order_id = orders.id
);
