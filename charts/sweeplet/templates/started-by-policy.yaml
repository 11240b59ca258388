{{- $version := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) }}{{ $version = . }}{{ end }}
{{- end }}
{{- if and .Values.admissionPolicy.enabled $version }}
{{- $name := printf "%s.%s.sweeplet.dev" .Release.Name .Release.Namespace }}
# The API server itself records who creates an Experiment, with whatever tool.
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - apiGroups: [sweeplet.dev]
      apiVersions: ["*"]
      operations: [CREATE]
      resources: [experiments]
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        has(object.metadata.annotations)
        ? [JSONPatch{op: 'add', path: '/metadata/annotations/sweeplet.dev~1started-by',
        value: request.userInfo.username}]
        : [JSONPatch{op: 'add', path: '/metadata/annotations',
        value: {'sweeplet.dev/started-by': request.userInfo.username}}]
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  {{- with .Values.watchNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end }}
