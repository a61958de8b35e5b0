# Programs that others wrote, as workloads. Each work_NAME keeps every CPU busy until it is stopped.
# Nothing is tuned to those in HELD_OUT. BENCH_WORKLOADS='build node' in the environment picks some.
CORPUS=(build postgres jvm node shell memory)
HELD_OUT=(redis python)
read -ra WORKLOADS <<<"${BENCH_WORKLOADS:-${CORPUS[*]} ${HELD_OUT[*]}}"

# With one node, no page would need looking up. So "${on_two_nodes[@]}" COMMAND shows it a second one,
# in a mount namespace of its own.
on_two_nodes=()
real_nodes=/sys/devices/system/node nodes=$INPUTS/two-nodes
if [[ ! -e $real_nodes/node1 ]]; then
    rm -rf "$nodes"
    for node in 0 1; do install -Dt "$nodes/node$node" $real_nodes/node0/{meminfo,numastat,cpulist}; done
    echo >"$nodes/node1/cpulist"
    echo 10 20 >"$nodes/node0/distance"
    echo 20 10 >"$nodes/node1/distance"
    echo 0-1 | tee "$nodes"/{online,possible,has_memory} >/dev/null
    echo 0 >"$nodes/has_cpu"
    on_two_nodes=(unshare -m sh -c 'mount --bind "$0" '$real_nodes' && exec "$@"' "$nodes")
fi

# on_every_cpu COMMAND: repeats a shell command, once at a time for each CPU.
on_every_cpu() {
    for _ in $(seq "$(nproc)"); do bash -ec "while :; do $1; done" & done
    wait -n
}

work_build() {
    cd /usr/src/googletest
    on_every_cpu 'for source in $(ls */src/*.cc | grep -v -e -all | shuf); do
        g++ -O2 -c -o /dev/null -Igoogle{test,mock}{,/include} $source; done'
}

# Under the current folder, until its process group is stopped.
start_postgres() {
    PATH=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1):$PATH
    chown nobody .
    export PGHOST=$PWD PGDATABASE=postgres PGUSER=nobody
    setpriv --reuid nobody --clear-groups --regid nogroup bash -ec "
        initdb --no-sync data
        postgres -D data -k $PWD -h '' -c fsync=off &
        until pg_isready; do sleep 0.2; done
        pgbench -i -s 10"
}

work_postgres() { start_postgres && pgbench -c $((2 * $(nproc))) -T 3600; }

work_jvm() { on_every_cpu 'jdeps -v -m java.desktop >/dev/null'; }

# Acorn, which Node.js carries, parses Node.js's own library.
write_parser() {
    cat >parse.js <<'SOURCE'
const {parse} = require('internal/deps/acorn/acorn/dist/acorn');
const sources = Object.values(process.binding('natives'));
for (let round = 0; round < process.argv[2]; ++round) for (const source of sources) {
    try { JSON.stringify(parse(source, {ecmaVersion: 'latest', allowReturnOutsideFunction: true})); } catch {}
}
SOURCE
}

work_node() { write_parser && on_every_cpu 'node --expose-internals parse.js Infinity'; }

work_shell() {
    on_every_cpu 'for file in /usr/share/doc/*/copyright; do
        sed s/the/a/ $file | sort | uniq -c | wc -l; basename $(dirname $file); done >/dev/null'
}

work_memory() {
    sysbench memory --threads="$(nproc)" --memory-block-size=256M --memory-total-size=0 \
        --memory-access-mode=rnd --time=3600 run
}

start_redis() {
    redis-server --port 0 --unixsocket socket --save '' &
    until redis-cli -s socket ping; do sleep 0.2; done
}

work_redis() { start_redis && redis-benchmark -s socket -l -P 16 -r 1000000 -t set,get,sadd,zadd; }

work_python() {
    PYTHONPYCACHEPREFIX=$PWD on_every_cpu '/usr/bin/python3 -m compileall -qf /usr/lib/python3.*'
}

# start_work NAME: returns once the workload is warm, and fails if it has ended.
start_work() {
    work_folder=$(mktemp -d)
    set -m
    (cd "$work_folder" && "work_$1") >"$INPUTS/$1.log" 2>&1 </dev/null &
    work_group=$!
    set +m
    sleep 5
    kill -0 $work_group 2>/dev/null && return
    echo "| The workload $1 | | | | | | **missed**: $(tail -n 1 "$INPUTS/$1.log") |"
    stop_work
    return 1
}

stop_work() {
    [[ -n ${work_group-} ]] || return 0
    # PostgreSQL's backends have groups of their own, and end with their parent.
    kill -TERM -- "-$work_group" 2>/dev/null || true
    wait "$work_group" 2>/dev/null || true
    sleep 1
    rm -rf "$work_folder"
    work_group=''
}

# result WORKLOAD ROW...: keeps one workload's row, given as for `row`, until `summarize`.
results=$INPUTS/${BASH_SOURCE[1]##*/}.results
: >"$results"
result() { (IFS=$'\t'; echo "$*") >>"$results"; }

# For each job: its worst workload, the median one, and those that were held out.
summarize() {
    python3 - "$results" "${HELD_OUT[@]}" <<'SOURCE' | while IFS=$'\t' read -ra cells; do row "${cells[@]}"; done
import sys
jobs, held_out = {}, sys.argv[2:]
for line in open(sys.argv[1]):
    workload, job, unit, ours, peer, theirs, goal = line.rstrip("\n").split("\t")
    jobs.setdefault((job, unit, peer, goal), []).append((float(ours) / float(theirs), workload, ours, theirs))
for (job, unit, peer, goal), runs in jobs.items():
    tuned = sorted(run for run in runs if run[1] not in held_out)
    chosen = [("worst", tuned[-1]), ("median", tuned[len(tuned) // 2])] if tuned else []
    for role, (_, workload, ours, theirs) in chosen + [("held out", run) for run in runs if run[1] in held_out]:
        print(f"{job}: {role} ({workload})", unit, ours, peer, theirs, goal, sep="\t")
SOURCE
}
