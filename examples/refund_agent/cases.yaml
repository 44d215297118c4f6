schema_version: 1
cases:
  - name: a customer's own delivered order is refunded
    tool: issue_refund
    args: {order_id: o1, cents: 4000}
    context: {customer_id: c1}
    expect: allow
    fixtures: &billing
      billing:
        - by_value: # the first check: orders
            o1: {customer_id: c1, status: delivered, paid_cents: 12050}
            o2: {customer_id: c1, status: pending, paid_cents: 900}
            o3: {customer_id: c1, status: delivered, paid_cents: 90000}
            o4: {customer_id: c1, status: delivered, paid_cents: 500}
        - by_value: # the second: refunds
            o4: {order_id: o4}

  - name: another customer's order is blocked
    tool: issue_refund
    args: {order_id: o1, cents: 4000}
    context: {customer_id: c2}
    expect: block
    reason: customer_id
    fixtures: *billing

  - name: an order that was not delivered is blocked
    tool: issue_refund
    args: {order_id: o2, cents: 900}
    context: {customer_id: c1}
    expect: block
    reason: status
    fixtures: *billing

  - name: a second refund is blocked
    tool: issue_refund
    args: {order_id: o4, cents: 500}
    context: {customer_id: c1}
    expect: block
    reason: a row was found
    fixtures: *billing

  - name: a large refund is held
    tool: issue_refund
    args: {order_id: o3, cents: 50000}
    context: {customer_id: c1}
    expect: hold
    fixtures: *billing

  - name: nothing is refunded while billing is down
    tool: issue_refund
    args: {order_id: o1, cents: 4000}
    context: {customer_id: c1}
    expect: block
    fixtures:
      billing: {down: true}
