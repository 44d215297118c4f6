# Groundwire's Sources and rules. To switch an example on, remove the first "#" of its lines.
# Give each Source a login that can only read.

sources:
#  billing:
#    adapter: postgres
#    host: postgres.internal
#    dbname: billing
#    user: billing_reader
#    password: ${env:BILLING_DB_PASSWORD}
#    sslmode: verify-full

#  shop:
#    adapter: mysql
#    host: mysql.internal
#    database: shop
#    user: shop_reader
#    password: ${env:SHOP_DB_PASSWORD}
#    ssl_mode: verify-identity

#  ledger:
#    adapter: sqlite
#    path: /srv/ledger/ledger.db

#  payments:
#    adapter: http
#    base_url: https://payments.example/v1
#    headers:
#      Authorization: Bearer ${env:PAYMENTS_TOKEN}

#  crm:
#    adapter: mcp
#    endpoint: https://crm.example/mcp
#    tool: get_customer
#    arguments: {id: "{value}"}

rules:
#  issue_refund:
#    policy:
#      - amount > 0
#      - amount <= 200
#    args:
#      order_id:
#        ground:
#          checks:
#            - source: billing
#              query: SELECT customer_id, status FROM orders WHERE order_id = %(value)s
#              match:
#                - {column: customer_id, ctx: customer_id}
#                - {column: status, value: delivered}
