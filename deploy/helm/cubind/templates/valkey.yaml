{{- if and .Values.valkey.enabled (not .Values.remote.url) }}
{{- $name := printf "%s-valkey" (include "cubind.name" .) }}
# It keeps nothing on disk: a restart costs one more compile of each kernel.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "cubind.labels" (list $ "valkey") | nindent 4 }}
spec:
  # Two at once would each grant the same lease.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "cubind.labels" (list $ "valkey") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cubind.labels" (list $ "valkey") | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      containers:
        - name: valkey
          image: {{ .Values.valkey.image | quote }}
          command: [valkey-server]
          args:
            - --requirepass
            - $(PASSWORD)
            - --save
            - ""
            - --maxmemory
            - {{ .Values.valkey.maxmemory | quote }}
            - --maxmemory-policy
            - allkeys-lru
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "cubind.secret" . }}, key: password}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
          livenessProbe:
            tcpSocket: {port: valkey}
          resources: {{ toJson .Values.valkey.resources }}
          securityContext: {{- include "cubind.unprivileged" . | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "cubind.labels" (list $ "valkey") | nindent 4 }}
spec:
  selector: {{- include "cubind.labels" (list $ "valkey") | nindent 4 }}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "cubind.labels" (list $ "valkey") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "cubind.labels" (list $ "valkey") | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "cubind.labels" (list $ "daemon") | nindent 14 }}
{{- end }}
