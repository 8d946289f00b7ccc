apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cubind.name" . }}
  labels: {{- include "cubind.labels" (list $ "daemon") | nindent 4 }}
data:
  cubind.conf: {{ include "cubind.config" . | quote }}
{{- if and (include "cubind.remote" .) (not .Values.remote.existingSecret) }}
{{- if and .Values.remote.url (not (hasPrefix "s3://" .Values.remote.url)) }}
{{- fail "remote.url needs remote.existingSecret, with that server's password" }}
{{- end }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "cubind.name" .)).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "cubind.name" . }}
  labels: {{- include "cubind.labels" (list $ "daemon") | nindent 4 }}
data:
  key: {{ $kept.key | default (randAlphaNum 48 | b64enc) }}
  password: {{ $kept.password | default (randAlphaNum 48 | b64enc) }}
{{- end }}
