format: 1
name: datasette
builds:
  buggy: {vars: {release: "0.58"}}
  fixed: {vars: {release: "0.58.1"}}
install:
  - ["${python}", -m, venv, "${build_dir}"]
  - ["${build_dir}/bin/pip", install, -q, "datasette==${vars.release}", -r, "${target_dir}/requirements.txt"]
install_inputs: [requirements.txt]
files:
  shop.sql: |
    create table customers (id integer primary key, name text);
    insert into customers (name) values ('North depot'), ('South depot'), ('Harbour shop'), ('Market stall');
    create table orders (id integer primary key, customer_id integer references customers, status text, total integer);
    insert into orders (customer_id, status, total)
      select a.id, iif(b.id > 2, 'paid', 'new'), a.id * b.id + c.id from customers a, customers b, customers c;
prepare:
  - ["${python}", -c, "import sqlite3; sqlite3.connect('shop.db').executescript(open('shop.sql').read())"]
start: ["${build_dir}/bin/datasette", serve, shop.db, -h, 127.0.0.1, -p, "${port}"]
# A static file: any page would build the catalogue, and so hide the race.
ready: {path: /-/static/app.css, within: 2m}
