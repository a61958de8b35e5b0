# Example Prometheus rules for `numatop serve`. docs/fleet.md describes the metrics.
groups:
  - name: numatop
    rules:
      # Findings already leave out interleaving, cached data and too few samples, and they are the
      # same whatever the source. Prefer them to a threshold on the remote share. Where wait is
      # not measured there is no gain: use numatop_findings.
      - alert: NumaPlacementProblem
        expr: >
          sum by (instance, kind, cgroup) (
            avg_over_time(numatop_finding_saved_cpus{cgroup!=""}[5m])) > 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} in {{ $labels.cgroup }} on {{ $labels.instance }}"
          description: Run `numatop report -t 10` there for the evidence and a command to try.

      - alert: NumaKernelProblem
        expr: >
          max_over_time(
            numatop_findings{kind=~"node-full|zone-reclaim|autonuma-thrashing"}[5m])
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }}"
          description: Run `numatop report -t 10` there for the evidence and a command to try.

      # For the timer source. With PEBS or IBS the name holds sampled_loads or sampled_ops.
      - alert: NumaNodeMostlyRemote
        expr: >
          sum by (instance, node) (
            rate(numatop_node_memory_cpu_time_seconds_total{locality!="local"}[5m]))
          > 1 + 2 * sum by (instance, node) (
            rate(numatop_node_memory_cpu_time_seconds_total{locality="local"}[5m]))
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "Node {{ $labels.node }} of {{ $labels.instance }} mostly uses remote memory"

      - alert: NumatopNotSampling
        expr: numatop_info{source="none"} or rate(numatop_intervals_total[5m]) == 0
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "numatop takes no samples on {{ $labels.instance }}"
          description: Run `numatop info` there for the cause and the remedy.

      - alert: NumatopLosingSamples
        expr: rate(numatop_lost_samples_total[5m]) > 0.05 * rate(numatop_samples_total[5m])
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "numatop loses over 5% of its samples on {{ $labels.instance }}"
