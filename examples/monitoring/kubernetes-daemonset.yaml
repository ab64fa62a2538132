# One `cudalat watch` on each GPU node, for every pod that records under /var/lib/cudalat.
# The image is yours, and holds the unpacked tarball in /opt/cudalat.
#
# A pod loads the library as in kubernetes-sidecar.yaml, and takes its `traces` volume from
# the host path /var/lib/cudalat/NAME, which its user must be able to write.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cudalat
spec:
  selector:
    matchLabels:
      app: cudalat
  template:
    metadata:
      labels:
        app: cudalat
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9840"
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      # With SYS_PTRACE, this lets it see at once that a killed process is gone. Without
      # both, such a process passes for hung during ten minutes.
      hostPID: true
      volumes:
        - name: traces
          hostPath: {path: /var/lib/cudalat, type: DirectoryOrCreate}
      containers:
        - name: watch
          image: registry.example/cudalat
          command: [/opt/cudalat/bin/cudalat]
          args: [watch, --json, --over, 10ms, --listen, "0.0.0.0:9840", /traces]
          ports:
            - {name: metrics, containerPort: 9840}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              # The first reads the traces of every user.
              add: [DAC_READ_SEARCH, SYS_PTRACE]
          volumeMounts:
            - {name: traces, mountPath: /traces, readOnly: true}
