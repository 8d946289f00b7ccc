{{- if .Values.exampleJob.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "cubind.name" . }}-example
  labels: {{- include "cubind.labels" (list $ "example") | nindent 4 }}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      initContainers:
        # The tree is relocatable, so the job's image need not have it.
        - name: bring-cubind
          {{- include "cubind.image" . | nindent 10 }}
          command: [cp, -R, /opt/cubind/., /cubind]
          securityContext: {{- include "cubind.unprivileged" . | nindent 12 }}
          volumeMounts:
            - {name: cubind, mountPath: /cubind}
      containers:
        - name: job
          image: {{ .Values.exampleJob.image | quote }}
          command: [/cubind/bin/cubind, run, --, python, -c]
          args:
            - |
              import torch
              step = torch.compile(lambda x: (x.sin() * x).softmax(0))
              print(step(torch.rand(1000, device="cuda")).sum())
          env:
            - {name: CUBIND_ADDRESS, value: "unix:/run/cubind/daemon.sock"}
            - {name: CUBIND_DAEMON_UID, value: "65532"}
          resources:
            limits: {nvidia.com/gpu: 1}
          volumeMounts:
            - {name: cubind, mountPath: /cubind}
            - {name: socket, mountPath: /run/cubind, readOnly: true}
      volumes:
        - name: cubind
          emptyDir: {}
        - name: socket
          hostPath: {path: {{ .Values.hostPaths.socket | quote }}, type: DirectoryOrCreate}
{{- end }}
