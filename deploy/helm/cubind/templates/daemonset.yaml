{{- $remote := include "cubind.remote" . -}}
{{- $s3 := ternary .Values.remote.s3 dict (hasPrefix "s3://" $remote) -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "cubind.name" . }}
  labels: {{- include "cubind.labels" (list $ "daemon") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "cubind.labels" (list $ "daemon") | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "cubind.labels" (list $ "daemon") | nindent 8 }}
      annotations:
        checksum/config: {{ include "cubind.config" . | sha256sum }}
    spec:
      automountServiceAccountToken: false
      {{- with $s3.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      # A Service named cubind would otherwise add CUBIND_ variables.
      enableServiceLinks: false
      # Above the daemon's drain_time_limit.
      terminationGracePeriodSeconds: 70
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      initContainers:
        # The kubelet makes host paths for root.
        - name: own-folders
          {{- include "cubind.image" . | nindent 10 }}
          command: [chown, "65532:65532", /run/cubind, /var/cache/cubind]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: socket, mountPath: /run/cubind}
            - {name: cache, mountPath: /var/cache/cubind}
      containers:
        - name: daemon
          {{- include "cubind.image" . | nindent 10 }}
          command: [cubind, serve, --config, /etc/cubind/cubind.conf]
          env:
            - {name: CUBIND_ADDRESS, value: "unix:/run/cubind/daemon.sock"}
            - {name: CUBIND_CACHE_DIR, value: /var/cache/cubind}
            - {name: CUBIND_CACHE_SIZE, value: {{ .Values.cacheSize | quote }}}
            - {name: CUBIND_WORKER_MEMORY_BUDGET, value: {{ .Values.workerMemoryBudget | quote }}}
            - {name: CUBIND_RUNTIME_DIR, value: /var/lib/cubind}
            - {name: CUBIND_LOG_FORMAT, value: json}
            - {name: CUBIND_METRICS_ADDRESS, value: "0.0.0.0:{{ .Values.metrics.port }}"}
            {{- if $remote }}
            - {name: CUBIND_REMOTE, value: {{ $remote | quote }}}
            - {name: CUBIND_REMOTE_KEY_FILE, value: /etc/cubind-secret/key}
            {{- end }}
            {{- if and $remote (not $s3) }}
            - {name: CUBIND_REMOTE_PASSWORD_FILE, value: /etc/cubind-secret/password}
            {{- end }}
            {{- with $s3.region }}
            - {name: AWS_REGION, value: {{ quote . }}}
            {{- end }}
            {{- with $s3.endpoint }}
            - {name: AWS_ENDPOINT_URL, value: {{ quote . }}}
            {{- end }}
          {{- with $s3.credentialsSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          # Neither depends on the shared tier: the daemon works without it.
          readinessProbe:
            exec: {command: [cubind, stats, --json]}
            timeoutSeconds: 15
          livenessProbe:
            exec: {command: [cubind, stats, --json]}
            periodSeconds: 30
            timeoutSeconds: 15
          resources: {{ toJson .Values.resources }}
          securityContext: {{- include "cubind.unprivileged" . | nindent 12 }}
          volumeMounts:
            - {name: socket, mountPath: /run/cubind}
            - {name: cache, mountPath: /var/cache/cubind}
            - {name: state, mountPath: /var/lib/cubind}
            - {name: config, mountPath: /etc/cubind}
            {{- if $remote }}
            - {name: secret, mountPath: /etc/cubind-secret}
            {{- end }}
      volumes:
        - name: socket
          hostPath: {path: {{ .Values.hostPaths.socket | quote }}, type: DirectoryOrCreate}
        - name: cache
          hostPath: {path: {{ .Values.hostPaths.cache | quote }}, type: DirectoryOrCreate}
        - name: state
          emptyDir: {}
        - name: config
          configMap: {name: {{ include "cubind.name" . }}}
        {{- if $remote }}
        - name: secret
          secret: {secretName: {{ include "cubind.secret" . }}}
        {{- end }}
