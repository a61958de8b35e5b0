// Each `expect FUNCTION: A; B` lists all the members that the function may be said to access.
pub struct Node { pub key: u64, pub filler: [u8; 20], pub next: Option<Box<Node>> }
pub struct Point { pub x: f64, pub y: f64, pub z: f64 }
pub static mut CLOUD: Vec<Point> = Vec::new();

// expect chase: nodes::Node.key; nodes::Node.next
#[no_mangle]
pub fn chase(mut node: &Node) -> u64 {
    let mut sum = 0;
    while let Some(next) = &node.next { sum += node.key; node = next; }
    sum
}

// expect iterated: nodes::Point.y
#[no_mangle]
pub fn iterated(points: &Vec<Point>) -> f64 { points.iter().map(|point| point.y).sum() }

// expect sliced: nodes::Point.z
#[no_mangle]
pub fn sliced(points: &[Point], order: &[u32]) -> f64 {
    let mut sum = 0.0;
    for &i in order { sum += points[i as usize].z }
    sum
}

#[no_mangle]
pub fn keep(points: Vec<Point>) { unsafe { CLOUD = points } }
