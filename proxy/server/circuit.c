#include "proxy/server/circuit.h"

#include "proxy/server/staff.h"

static void move_on(struct circuit *circuit)
{
    struct worker *next = staff_worker(circuit->staff, circuit->visited);

    loop_post(next ? next->loop : circuit->staff->home, &circuit->step);
}

static void arrive(struct task *task)
{
    struct circuit *circuit = CONTAINER_OF(task, struct circuit, step);
    struct worker *worker = staff_worker(circuit->staff, circuit->visited++);

    if (worker) {
        circuit->visit(circuit, worker);
        move_on(circuit);
    } else {
        loop_release(circuit->staff->home);
        circuit->done(circuit);
    }
}

void circuit_start(struct circuit *circuit)
{
    circuit->step.run = arrive;
    circuit->visited = 0;
    loop_hold(circuit->staff->home);
    move_on(circuit);
}
