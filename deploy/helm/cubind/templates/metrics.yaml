apiVersion: v1
kind: Service
metadata:
  name: {{ include "cubind.name" . }}-metrics
  labels: {{- include "cubind.labels" (list $ "daemon") | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "cubind.labels" (list $ "daemon") | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "cubind.name" $ }}
  labels: {{ toJson (merge (include "cubind.labels" (list $ "daemon") | fromYaml) .labels) }}
spec:
  selector:
    matchLabels: {{- include "cubind.labels" (list $ "daemon") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .interval }}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
{{- end }}
{{- end }}
