// Each `expect FUNCTION: A; B` lists all the members that the function may be said to access.
#include <atomic>
#include <memory>
#include <span>
#include <vector>

namespace sim {
struct Empty {};
struct Named { virtual ~Named() = default; long id; };
struct Tagged : Empty { int tag; };
class Body : public Named, public Tagged {
public:
    virtual void move();  // only the unit that defines this describes the class
    double mass;
    std::unique_ptr<Body> next;
    std::atomic<long> hits;
};
struct Point { double x, y, z; };
}

#ifdef OTHER_UNIT
void sim::Body::move() {}
sim::Named named;
#else
std::vector<sim::Point> cloud;

extern "C" {
// expect bases: class sim::Body.tag; class sim::Body.id; class sim::Body.next
long bases(sim::Body* body) {
    long sum = 0;
    for (; body != nullptr; body = body->next.get()) sum += body->tag * body->id;
    return sum;
}

// expect atomic: class sim::Body.hits
void atomic(sim::Body& body) { ++body.hits; }

// expect in_pieces: struct sim::Point.z
double in_pieces(std::span<sim::Point> points, long i) { return points[i].z; }

// expect ranged: struct sim::Point.y
double ranged(std::vector<sim::Point>& points) {
    double sum = 0;
    for (const sim::Point& point : points) sum += point.y;
    return sum;
}

double sweep_global(long i) { return cloud[i].x; }
}
#endif
