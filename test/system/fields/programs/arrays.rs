// As arrays.c, with Vec and Box.
const CELLS: usize = 1 << 21;
const NODES: usize = 1 << 17;
const STEPS: usize = 4000;

#[repr(C)]
struct Node {
    next: *const Node,
    payload: [u8; 56],
}

extern "C" {
    fn clock_gettime(clock: i32, time: &mut [i64; 2]) -> i32;
}

fn cpu_seconds() -> f64 {
    let mut time = [0; 2];
    unsafe { clock_gettime(3, &mut time) };
    time[0] as f64 + 1e-9 * time[1] as f64
}

macro_rules! visit {
    ($function:ident, $array:ident) => {
        #[inline(never)]
        fn $function($array: &[usize], mut at: usize, steps: usize) -> usize {
            for _ in 0..steps {
                at = (at * 1664525 + $array[at] + stringify!($array).len() / 2 * 2 + 1) % CELLS;
            }
            at
        }
    };
}
visit!(visit_grid, grid);
visit!(visit_cells, cell_list);
visit!(visit_weights, weights);

#[inline(never)]
fn make_ring() -> *const Node {
    let new = |_| Box::into_raw(Box::new(Node { next: std::ptr::null(), payload: [0; 56] }));
    let nodes: Vec<*mut Node> = (0..NODES).map(new).collect();
    for (i, node) in nodes.iter().enumerate() {
        unsafe { (**node).next = nodes[(i * 1664525 + 1) % NODES] };
    }
    nodes[0]
}

#[inline(never)]
fn follow(mut node: *const Node, steps: usize) -> *const Node {
    for _ in 0..steps {
        node = unsafe { (*node).next };
    }
    node
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let grid = vec![4; CELLS]; // grid
    let cell_list: Vec<usize> = (0..CELLS).map(|i| 4 * i).collect(); // cell_list
    let mut weights = Vec::with_capacity(CELLS); // weights
    weights.resize(CELLS, 8);
    let mut node = make_ring();
    println!("ready");

    let (mut at, mut spent) = (0, [0.0; 4]);
    let end = cpu_seconds() + seconds;
    while cpu_seconds() < end {
        let mut times = [cpu_seconds(); 5];
        at = visit_grid(&grid, at, 4 * STEPS);
        times[1] = cpu_seconds();
        at = visit_cells(&cell_list, at, 2 * STEPS);
        times[2] = cpu_seconds();
        at = visit_weights(&weights, at, STEPS);
        times[3] = cpu_seconds();
        node = follow(node, 3 * STEPS);
        times[4] = cpu_seconds();
        // A lap that took this long was stopped with its virtual machine, and not at work.
        if times[4] - times[0] > 0.04 {
            continue;
        }
        for i in 0..4 {
            spent[i] += times[i + 1] - times[i];
        }
    }
    println!("{} {} {} {}", spent[0], spent[1], spent[2], spent[3]);
    assert!(!node.is_null());
}
