# One job, with `cudalat watch` beside it in the pod. Needs Kubernetes 1.29 or later.
# Both images are yours; the first holds the unpacked tarball in /opt/cudalat.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9840"
    spec:
      restartPolicy: Never
      # Lets the watcher see at once that a killed process is gone.
      shareProcessNamespace: true
      # A trace is private to its user, so all containers run as the same one.
      securityContext:
        runAsUser: 1000
      volumes:
        - name: cudalat
          emptyDir: {}
        - name: traces
          emptyDir: {}
      initContainers:
        - name: copy-cudalat
          image: registry.example/cudalat
          command: [cp, -R, /opt/cudalat/lib, /cudalat/]
          volumeMounts:
            - {name: cudalat, mountPath: /cudalat}
        - name: watch
          image: registry.example/cudalat
          restartPolicy: Always
          command: [/opt/cudalat/bin/cudalat]
          args: [watch, --json, --over, 10ms, --listen, "0.0.0.0:9840", /traces]
          ports:
            - {name: metrics, containerPort: 9840}
          volumeMounts:
            - {name: traces, mountPath: /traces, readOnly: true}
      containers:
        - name: train
          image: registry.example/train
          command: [python, train.py]
          env:
            - {name: LD_PRELOAD, value: /cudalat/lib/libcudalat.so}
            - {name: CUDALAT_OUTPUT, value: /traces}
          resources:
            limits:
              nvidia.com/gpu: 1
          volumeMounts:
            - {name: cudalat, mountPath: /cudalat, readOnly: true}
            - {name: traces, mountPath: /traces}
