rule_files: [../../../contrib/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: numatop_finding_saved_cpus{instance="db1",kind="remote-memory",cgroup="/db"}
        values: 3x30
      - series: numatop_finding_saved_cpus{instance="db1",kind="first-touch",cgroup="/brief"}
        values: _x10 3x5 stale
    alert_rule_test:
      - eval_time: 20m
        alertname: NumaPlacementProblem
        exp_alerts:
          - exp_labels: {severity: warning, instance: db1, kind: remote-memory, cgroup: /db}
            exp_annotations:
              summary: remote-memory in /db on db1
              description: Run `numatop report -t 10` there for the evidence and a command to try.
      - eval_time: 20m
        alertname: NumaKernelProblem
        exp_alerts: []
