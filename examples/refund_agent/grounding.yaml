sources:
  billing:
    adapter: sqlite
    path: billing.db

rules:
  issue_refund:
    policy:
      - cents > 0
      - cents <= 20000
    args:
      order_id:
        ground:
          checks:
            - source: billing
              query: SELECT customer_id, status, paid_cents FROM orders WHERE order_id = :value
              match:
                - {column: customer_id, ctx: customer_id}
                - {column: status, value: delivered}
                - {column: paid_cents, op: gte, arg: cents}
            - source: billing
              query: SELECT 1 FROM refunds WHERE order_id = :value
              expect: absent
