apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "sweeplet.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "sweeplet.labels" . | fromYaml) .Values.podLabels | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      {{- include "sweeplet.pod" . | nindent 6 }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson . }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "sweeplet.selector" . | nindent 18 }}
      {{- end }}
      containers:
      - name: operator
        {{- include "sweeplet.image" . | nindent 8 }}
        args:
        - operator
        - --lease-namespace={{ .Release.Namespace }}
        - --lease-name={{ .Release.Name }}
        - --port=8080
        - --image={{ include "sweeplet.imageName" . }}
        {{- range .Values.watchNamespaces }}
        - --watch-namespace={{ . }}
        {{- end }}
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        ports:
        - {name: http, containerPort: 8080}
        startupProbe:
          httpGet: {path: /livez, port: http}
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /livez, port: http}
          timeoutSeconds: 5
          failureThreshold: 6
        resources: {{ toJson .Values.resources }}
{{- if .Values.podDisruptionBudget.enabled }}
{{- if lt (int .Values.replicas) 2 }}
{{- fail "podDisruptionBudget would block every drain of the only replica: set replicas to 2" }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "sweeplet.selector" . | nindent 6 }}
{{- end }}
