#include "proxy/server/tour.h"

#include "proxy/server/staff.h"

static void move_on(struct tour *tour)
{
    struct worker *next = staff_worker(tour->staff, tour->visited);

    loop_post(next ? next->loop : tour->staff->home, &tour->step);
}

static void arrive(struct task *task)
{
    struct tour *tour = CONTAINER_OF(task, struct tour, step);
    struct worker *worker = staff_worker(tour->staff, tour->visited++);

    if (worker) {
        tour->visit(tour, worker);
        move_on(tour);
    } else {
        loop_release(tour->staff->home);
        tour->done(tour);
    }
}

void tour_start(struct tour *tour)
{
    tour->step.run = arrive;
    tour->visited = 0;
    loop_hold(tour->staff->home);
    move_on(tour);
}
