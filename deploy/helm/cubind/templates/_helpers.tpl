{{- define "cubind.name" -}}
{{ ternary .Release.Name (printf "%s-cubind" .Release.Name) (contains "cubind" .Release.Name) | trunc 54 | trimSuffix "-" }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "cubind.labels" -}}
app.kubernetes.io/name: cubind
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "cubind.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "cubind.secret" -}}
{{ .Values.remote.existingSecret | default (include "cubind.name" .) }}
{{- end }}

{{/* Empty if there is no shared tier. */}}
{{- define "cubind.remote" -}}
{{ .Values.remote.url | default (ternary (printf "redis://%s-valkey:6379" (include "cubind.name" .)) "" .Values.valkey.enabled) }}
{{- end }}

{{- define "cubind.unprivileged" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "cubind.config" -}}
{{ .Values.config }}
# Named, or a container's root would administer the daemon.
grant { user: "0" tenant: {{ .Values.tenant | quote }} }
grant { user: "*" tenant: {{ .Values.tenant | quote }} }
{{- end }}
