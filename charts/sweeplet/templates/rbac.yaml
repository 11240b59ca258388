apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := $namespace | empty | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $.Release.Name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "sweeplet.labels" $ | nindent 4 }}
rules:
- apiGroups: [sweeplet.dev]
  resources: [experiments]
  verbs: [get, list, watch, patch]
# It never deletes a Trial, but some clusters ask for that right to adopt one after a restore.
- apiGroups: [sweeplet.dev]
  resources: [trials]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [sweeplet.dev]
  resources: [experiments/status, trials/status]
  verbs: [update]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
# ConfigMaps hold the runner and the templates that ran. A Service names the pods of a trial that
# has several. Some clusters ask for delete to change an owner.
- apiGroups: [""]
  resources: [configmaps, services]
  verbs: [get, list, create, patch, delete]
# It deletes pods that it stops, that a reboot strands or that a restore makes, and writes each
# worker's queue on its pod.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# Only Events say why a Job has no pod, or that the kubelet killed a pod that exited with 0.
- apiGroups: [""]
  resources: [events]
  verbs: [create, list]
# Only its Workload says why Kueue has not admitted a Job.
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $.Release.Name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "sweeplet.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $.Release.Name }}
subjects:
- kind: ServiceAccount
  name: {{ $.Release.Name }}
  namespace: {{ $.Release.Namespace }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-lease
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
rules:
# RBAC cannot limit a create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ .Release.Name | quote }}]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-lease
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Release.Name }}-lease
subjects:
- kind: ServiceAccount
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
