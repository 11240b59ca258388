{{- if .Values.crds.install }}
# Generated from operator/sweeplet/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: experiments.sweeplet.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: sweeplet.dev
  scope: Namespaced
  names:
    kind: Experiment
    singular: experiment
    plural: experiments
    shortNames:
    - swexp
    categories:
    - sweeplet
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Progress
      type: string
      jsonPath: .status.display.progress
    - name: Running
      type: integer
      jsonPath: .status.trials.running
    - name: Failed
      type: integer
      jsonPath: .status.trials.failed
    - name: Best
      type: string
      jsonPath: .status.display.best
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A search over parameters. Each set of parameters that it tries is a Trial.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to search, and what to run.
            properties:
              objectives:
                description: What to optimise. With none, exit code 0 is success. With several, see `paretoFront`.
                items:
                  properties:
                    metric:
                      description: The name under which the trial prints it, as in `val_loss=0.31`.
                      maxLength: 63
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be printable text with no = and no space at either end
                        rule: self.matches(r'^[^\x00-\x20\x7f=]([^\x00-\x1f\x7f=]*[^\x00-\x20\x7f=])?$')
                    direction:
                      enum:
                      - Minimize
                      - Maximize
                      type: string
                      description: Whether lower or higher is better.
                    target:
                      type: number
                      x-kubernetes-validations:
                      - message: must be between -1e300 and 1e300
                        rule: self >= -1e300 && self <= 1e300
                      description: When a trial ends with a value this good, the rest are cancelled.
                    take:
                      enum:
                      - Last
                      - Best
                      type: string
                      description: 'Which report is the trial''s value: its last, or its best.'
                      default: Last
                  required:
                  - metric
                  - direction
                  type: object
                maxItems: 4
                type: array
                default: []
              parameters:
                description: The search space, which may be edited. With none, the trials differ only
                  in their seeds.
                items:
                  properties:
                    name:
                      description: Letters, digits and `_ . - /`. The template uses it as `${params.NAME}`.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be letters, digits and _ . - /, and begin with a letter or _. Drop
                          the dashes of --lr, since ${params} adds them. Put any other prefix in the command:
                          +lr=${params.lr}'
                        rule: self.matches('^[A-Za-z_][A-Za-z0-9_./-]*$')
                    type:
                      enum:
                      - Float
                      - Int
                      - Choice
                      type: string
                      description: Float and Int take `min` and `max`; Choice takes `values`.
                    min:
                      type: number
                      x-kubernetes-validations:
                      - message: must be between -1e300 and 1e300
                        rule: self >= -1e300 && self <= 1e300
                      description: The lowest value, included.
                    max:
                      type: number
                      x-kubernetes-validations:
                      - message: must be between -1e300 and 1e300
                        rule: self >= -1e300 && self <= 1e300
                      description: The highest value, included.
                    log:
                      description: Search on a logarithmic scale.
                      type: boolean
                      default: false
                    step:
                      exclusiveMinimum: true
                      type: number
                      x-kubernetes-validations:
                      - message: must be between -1e300 and 1e300
                        rule: self >= -1e300 && self <= 1e300
                      description: Use only `min`, `min + step` and so on.
                      minimum: 0
                    values:
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                      maxItems: 1000
                      minItems: 1
                      type: array
                      description: 'The values of a Choice: any JSON.'
                    prior:
                      default: null
                      description: Your best guess. The sampler looks there first.
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    confidence:
                      enum:
                      - Low
                      - Medium
                      - High
                      type: string
                      description: How closely to keep to the prior. By default Medium.
                    when:
                      properties:
                        parameter:
                          description: A Choice or an Int that is declared earlier.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be letters, digits and _ . - /, and begin with a letter or
                              _. Drop the dashes of --lr, since ${params} adds them. Put any other prefix
                              in the command: +lr=${params.lr}'
                            rule: self.matches('^[A-Za-z_][A-Za-z0-9_./-]*$')
                        values:
                          description: The values of that parameter with which this one is used.
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                          maxItems: 1000
                          minItems: 1
                          type: array
                      required:
                      - parameter
                      - values
                      type: object
                      description: Use this parameter only with some values of another.
                    default:
                      default: null
                      description: The value that trials used before this parameter was added. It may
                        be out of range.
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                  required:
                  - name
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: a Float or an Int needs min and max
                    rule: self.type == 'Choice' || (has(self.min) && has(self.max))
                  - message: a Choice takes values, and not min, max, step or log
                    rule: self.type != 'Choice' || !(has(self.min) || has(self.max) || has(self.step)
                      || self.log)
                  - message: min must not be above max
                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                  - message: a log scale needs min above zero
                    rule: '!self.log || !has(self.min) || self.min > 0.0'
                  - message: 'log and step cannot be combined: drop one, or list the values in a Choice'
                    rule: '!self.log || !has(self.step)'
                  - message: an Int needs whole numbers, of at most 2^53, for min, max and step
                    rule: self.type != 'Int' || ((!has(self.min) || (self.min >= -9007199254740992.0 &&
                      self.min <= 9007199254740992.0 && self.min == double(int(self.min)))) && (!has(self.max)
                      || (self.max >= -9007199254740992.0 && self.max <= 9007199254740992.0 && self.max
                      == double(int(self.max)))) && (!has(self.step) || (self.step >= -9007199254740992.0
                      && self.step <= 9007199254740992.0 && self.step == double(int(self.step)))))
                  - message: a Choice needs values, and only a Choice takes them
                    rule: (self.type == 'Choice') == has(dyn(self).values)
                  - message: confidence needs a prior
                    rule: '!has(self.confidence) || has(dyn(self).prior)'
                maxItems: 64
                type: array
                x-kubernetes-validations:
                - message: 'a parameter''s type cannot be changed: create a new Experiment with search.warmStart:
                    [{experiment: NAME}], which starts from the results of this one'
                  rule: self.all(p, oldSelf.all(o, o.name != p.name || o.type == p.type))
                - message: 'a new parameter, or one that loses its when, needs a default: the value that
                    earlier trials used. If there is none, create a new Experiment with search.warmStart:
                    [{experiment: NAME}], which starts from the results of this one'
                  rule: self.all(p, (has(dyn(p).default) || (has(dyn(p).values) && dyn(p).values[0] ==
                    null)) || oldSelf.exists(o, o.name == p.name && (has(p.when) || !has(o.when))))
                - message: 'a default cannot be removed, nor a null that stands first in values for one.
                    Keep it, or create a new Experiment with search.warmStart: [{experiment: NAME}], which
                    starts from the results of this one'
                  rule: oldSelf.all(o, !(has(dyn(o).default) || (has(dyn(o).values) && dyn(o).values[0]
                    == null)) || self.all(p, p.name != o.name || (has(dyn(p).default) || (has(dyn(p).values)
                    && dyn(p).values[0] == null))))
                - message: 'a parameter with no when cannot be removed or renamed: narrow it to one value,
                    or create a new Experiment with search.warmStart: [{experiment: NAME}], which starts
                    from the results of this one'
                  rule: oldSelf.all(o, has(o.when) || self.exists(p, p.name == o.name))
                - message: two parameters have the same name
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
                default: []
              constraints:
                items:
                  properties:
                    metric:
                      description: The name under which the trial prints it. It need not be listed anywhere
                        else.
                      maxLength: 63
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be printable text with no = and no space at either end
                        rule: self.matches(r'^[^\x00-\x20\x7f=]([^\x00-\x1f\x7f=]*[^\x00-\x20\x7f=])?$')
                    min:
                      type: number
                      x-kubernetes-validations:
                      - message: must be between -1e300 and 1e300
                        rule: self >= -1e300 && self <= 1e300
                      description: The lowest value that is allowed.
                    max:
                      type: number
                      x-kubernetes-validations:
                      - message: must be between -1e300 and 1e300
                        rule: self >= -1e300 && self <= 1e300
                      description: The highest value that is allowed.
                  required:
                  - metric
                  type: object
                  x-kubernetes-validations:
                  - message: a constraint needs min, max or both
                    rule: has(self.min) || has(self.max)
                  - message: min must not be above max
                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                maxItems: 8
                type: array
                description: Bounds on results. A trial that breaks one, or never reports its metric,
                  is never best.
              budget:
                description: 'When the search ends: at the first limit reached. Raising it reopens a finished
                  search.'
                properties:
                  trials:
                    maximum: 50000
                    minimum: 0
                    type: integer
                    description: How many trials to start. Recoveries and retries are not counted.
                  fidelity:
                    maximum: 1000000000000000
                    minimum: 0
                    type: integer
                    description: How much training to grant in all, in the unit of `spec.fidelity`.
                  duration:
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                    description: Start no trial after running for this long. Only time in the Running
                      phase is counted.
                  gpuHours:
                    maximum: 1000000000
                    minimum: 0
                    type: number
                    description: Start no trial or promotion that is expected to take `status.usage.gpuHours`
                      past this.
                  cpuHours:
                    maximum: 1000000000
                    minimum: 0
                    type: number
                    description: The same for `status.usage.cpuHours`.
                  patience:
                    maximum: 50000
                    minimum: 1
                    type: integer
                    description: Sample no new point once this many results have come since the best one.
                type: object
                default: {}
              parallelism:
                description: How many trials run at once. Lowering it lets running trials finish.
                maximum: 1000
                minimum: 1
                type: integer
                default: 1
              podsPerTrial:
                maximum: 64
                minimum: 1
                type: integer
                description: Run each attempt as this many pods of the template, which start and stop
                  together.
              template:
                description: A pod template. Its first container is the trial. Any string may hold placeholders.
                properties:
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    properties:
                      containers:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        minItems: 1
                        type: array
                    required:
                    - containers
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
              runner:
                enum:
                - Auto
                - Never
                type: string
                description: 'By default `Auto`: Sweeplet''s runner starts the command and proves how
                  it ended, wherever there is a `command` and `python3`. `Never` starts the command as
                  process 1.'
              code:
                properties:
                  configMap:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: The ConfigMap that holds it, as `code.tar.gz`, or that stands for a copy
                      in the store.
                  commit:
                    maxLength: 64
                    type: string
                    description: The git commit that it was sent from.
                  dirty:
                    type: boolean
                    description: It had changes that were not committed.
                  requirements:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: The path in it of a requirements file, which pip installs before the
                      command starts.
                  installRetries:
                    minimum: 0
                    type: integer
                    description: Raise it to try a failed install again. `sweeplet run` does so.
                  hasRequirementsTxt:
                    type: boolean
                    description: It holds a `requirements.txt`, which is suggested when an import fails.
                type: object
                description: Files for the working directory, sent by `sweeplet run --code`. The image
                  needs `python3`.
              search:
                description: How parameters are chosen.
                properties:
                  sampler:
                    properties:
                      name:
                        enum:
                        - Random
                        - Grid
                        - Sobol
                        - GP
                        - TPE
                        - CMAES
                        - PriorBand
                        type: string
                        description: Random, Grid and Sobol ignore results. GP, TPE, CMAES and PriorBand
                          learn from them.
                    required:
                    - name
                    type: object
                    description: What chooses each trial's parameters. By default GP, or Random with no
                      objective, or PriorBand with priors, one objective and a `fidelity` under ASHA,
                      Hyperband or ASHAStopping. `status.sampler` says which.
                  scheduler:
                    properties:
                      name:
                        enum:
                        - ASHA
                        - Hyperband
                        - ASHAStopping
                        - MedianStopping
                        - PBT
                        type: string
                        description: ASHA and Hyperband pause trials at rungs and promote the best. PBT
                          breeds new trials from the best checkpoints. The others stop the worst.
                      eta:
                        maximum: 100
                        minimum: 2
                        type: integer
                        description: The best 1/eta of the trials at a rung go on to eta times its fidelity.
                          By default 3.
                      population:
                        maximum: 1000
                        minimum: 2
                        type: integer
                        description: For PBT, how many trials make a generation. By default 8.
                      interval:
                        maximum: 1000000000000
                        minimum: 1
                        type: integer
                        description: For PBT, how much fidelity each generation trains for.
                    required:
                    - name
                    type: object
                    x-kubernetes-validations:
                    - message: PBT needs an interval, such as 5 epochs, and takes no eta
                      rule: self.name != 'PBT' || (has(self.interval) && !has(self.eta))
                    - message: 'only PBT takes population and interval: remove them'
                      rule: self.name == 'PBT' || !(has(self.population) || has(self.interval))
                    - message: 'MedianStopping has no rungs: remove eta'
                      rule: self.name != 'MedianStopping' || !has(self.eta)
                    description: What decides how far each trial trains. By default all go to `fidelity.max`.
                  repeats:
                    description: Run each point as this many trials, under the same seeds. The search
                      sees their mean. With ASHA and no `fidelity`, only contenders get all of them.
                    maximum: 100
                    minimum: 1
                    type: integer
                    default: 1
                  seed:
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                    description: Seeds the sampler and the trials. By default it is derived from the Experiment's
                      UID.
                  where:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: Try only the points that pass this CEL expression, such as `width % heads
                      == 0`.
                  enqueue:
                    description: Parameter sets to run next, within the budget. Each entry runs once;
                      add more at any time.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 256
                    type: array
                    default: []
                  warmStart:
                    items:
                      properties:
                        experiment:
                          description: The name of an Experiment in the same namespace.
                          maxLength: 48
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - experiment
                      type: object
                    maxItems: 16
                    type: array
                    description: Experiments whose results are imported, once, for the sampler to learn
                      from.
                  confirm:
                    properties:
                      top:
                        description: How many of the leading points to train again.
                        maximum: 8
                        minimum: 1
                        type: integer
                        default: 3
                      seeds:
                        description: How many fresh seeds each gets. It is rounded up to a multiple of
                          `search.repeats`.
                        maximum: 32
                        minimum: 2
                        type: integer
                        default: 4
                    type: object
                    description: When the search is over, train its leaders again on fresh seeds, outside
                      the budget. Their means then decide `status.best`. It can be added or changed at
                      any time.
                type: object
                x-kubernetes-validations:
                - message: 'scheduler cannot be changed: create a new Experiment with search.warmStart:
                    [{experiment: NAME}], which starts from the results of this one'
                  rule: has(self.scheduler) == has(oldSelf.scheduler) && (!has(self.scheduler) || self.scheduler
                    == oldSelf.scheduler)
                - message: 'repeats cannot be changed: create a new Experiment with search.warmStart:
                    [{experiment: NAME}], which starts from the results of this one'
                  rule: has(self.repeats) == has(oldSelf.repeats) && (!has(self.repeats) || self.repeats
                    == oldSelf.repeats)
                - message: 'seed cannot be changed: create a new Experiment with search.warmStart: [{experiment:
                    NAME}], which starts from the results of this one'
                  rule: has(self.seed) == has(oldSelf.seed) && (!has(self.seed) || self.seed == oldSelf.seed)
                default: {}
              fidelity:
                properties:
                  name:
                    description: What the trial calls its steps, such as `epoch`.
                    maxLength: 63
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must be printable text with no = and no space at either end
                      rule: self.matches(r'^[^\x00-\x20\x7f=]([^\x00-\x1f\x7f=]*[^\x00-\x20\x7f=])?$')
                  min:
                    description: No trial is paused or stopped before this.
                    maximum: 1000000000000
                    minimum: 1
                    type: integer
                    default: 1
                  max:
                    description: Full training. Raising it continues the best trials. See `${trial.fidelity}`.
                    maximum: 1000000000000
                    minimum: 1
                    type: integer
                required:
                - name
                - max
                type: object
                x-kubernetes-validations:
                - message: min must not be above max
                  rule: self.min <= self.max
                description: The measure of how far a trial has trained.
              parameterFormat:
                description: How `${params}` writes each argument. Hydra wants `{name}={value}`.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: must hold {value}
                  rule: self.contains('{value}')
                default: --{name}={value}
              metrics:
                description: What else to read from a trial's output.
                properties:
                  extra:
                    description: Metrics to record beside the objectives.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be printable text with no = and no space at either end
                        rule: self.matches(r'^[^\x00-\x20\x7f=]([^\x00-\x1f\x7f=]*[^\x00-\x20\x7f=])?$')
                    maxItems: 16
                    type: array
                    default: []
                  patterns:
                    description: How to read a metric that the default reader misses.
                    items:
                      properties:
                        metric:
                          description: The metric of an objective or a constraint, or one in `metrics.extra`.
                          maxLength: 63
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be printable text with no = and no space at either end
                            rule: self.matches(r'^[^\x00-\x20\x7f=]([^\x00-\x1f\x7f=]*[^\x00-\x20\x7f=])?$')
                        regex:
                          description: An RE2 pattern with one group, which captures the number.
                          maxLength: 512
                          minLength: 1
                          type: string
                        only:
                          type: boolean
                          description: Read this metric from the log by its patterns alone. `sweeplet.trial`
                            is still read.
                      required:
                      - metric
                      - regex
                      type: object
                    maxItems: 16
                    type: array
                    default: []
                  file:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: JSON, JSON lines, CSV or a folder of TensorBoard logs, read at the end.
                      Needs `python3`.
                  rank:
                    maximum: 63
                    minimum: 0
                    type: integer
                    description: With `podsPerTrial`, the pod whose output and metrics file are read.
                      By default 0.
                type: object
                default: {}
              checkpoints:
                properties:
                  claimName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: A PersistentVolumeClaim whose root the trial's user can write to, from
                      any node.
                  url:
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must be like s3://bucket/prefix, with no password, blank or any of *?#[]
                      rule: self.matches(r'^[a-z][a-z0-9+]*://([-A-Za-z0-9_.@]+(:[0-9]+)?|/[^\[\]*?#:\s/]+)(/[^\[\]*?#:\s/]+)*/?$')
                    description: A prefix in an object store, such as `s3://bucket/prefix`. The image
                      needs its driver.
                  keep:
                    maximum: 50000
                    minimum: 0
                    type: integer
                    description: Delete the files of trials that are over, but for this many of the best.
                      Logs stay.
                  copyImage:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: For PBT, the image that copies a parent's files. By default the trial's
                      own.
                type: object
                x-kubernetes-validations:
                - message: give exactly one of claimName and url
                  rule: has(self.claimName) != has(self.url)
                description: Give each trial a directory that outlives its pods, at `${trial.checkpointDir}`.
              logs:
                properties:
                  keep:
                    type: boolean
                    description: Store every attempt's output where the checkpoints are. The image needs
                      `python3`.
                  maxSize:
                    maxLength: 8
                    type: string
                    x-kubernetes-validations:
                    - message: must be a whole number of Ki, Mi or Gi from 1Ki to 10Gi, such as 500Mi
                      rule: self.matches('^([1-9][0-9]{0,3}[KM]i|([1-9]|10)Gi)$')
                    description: The most to keep of one attempt, by default 100Mi. Beyond it, the middle
                      is left out.
                type: object
                description: Keep what trials print, for `sweeplet logs` to read once their pods are gone.
              workers:
                properties:
                  concurrency:
                    maximum: 32
                    minimum: 1
                    type: integer
                    description: How many attempts each worker runs at once, on its one set of resources.
                      By default 1.
                  maxTrials:
                    maximum: 1000000
                    minimum: 1
                    type: integer
                    description: Replace a worker after this many attempts, as for a script that leaks
                      memory.
                  shared:
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                    description: Paths that attempts may leave for each other, such as a downloaded data
                      set.
                type: object
                description: Run many attempts in each pod. `{}` is enough. The image needs `python3`.
              notify:
                properties:
                  secretName:
                    description: A Secret in the Experiment's namespace, whose key `url` is the webhook.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - secretName
                type: object
                description: Post to a webhook when the search ends, halts, stalls or has a trial that
                  may hang.
              timeouts:
                description: How long to wait for an attempt.
                properties:
                  run:
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                    description: How long one attempt may run. Then it fails as TimedOut.
                  progress:
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                    description: How long a running attempt may go without a report. Then it fails as
                      NoProgress.
                  schedule:
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                    description: How long an attempt may wait for a node. Then it fails as Unschedulable.
                  start:
                    description: How long errors may keep a container from starting. Then it fails as
                      StartFailed.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                    default: 10m
                  init:
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                    description: How long each init container may run before it fails as TimedOut.
                  peers:
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                    description: How long other pods may run on after the one at `metrics.rank` has ended.
                      By default 2m.
                  nodeLost:
                    description: How long to wait for a node that has stopped answering before its trials
                      run elsewhere.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                    default: 5m
                type: object
                default: {}
              failurePolicy:
                description: What to do when trials fail.
                properties:
                  retries:
                    description: Automatic retries after a trial's own failure. Preemption never uses
                      one.
                    maximum: 100
                    minimum: 0
                    type: integer
                    default: 0
                  backoff:
                    description: The wait before the first automatic retry. It doubles each time, up to
                      32 times this.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                    default: 10s
                  maxFailed:
                    maximum: 1000000
                    minimum: 0
                    type: integer
                    description: Halt when more than this many trials are in the Failed phase.
                  maxConsecutiveFailed:
                    description: Halt when this many trials in a row have failed under the current template.
                    maximum: 1000000
                    minimum: 1
                    type: integer
                    default: 5
                  maxDisruptions:
                    description: Fail a trial that is disrupted more often than this without reporting
                      a higher step.
                    maximum: 1000000
                    minimum: 0
                    type: integer
                    default: 20
                  rules:
                    description: What to do about particular failures. The first rule whose conditions
                      all match wins.
                    items:
                      properties:
                        reason:
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must be one of Diverged, Error, NoMetrics, NoProgress, NoUsableGPU,
                              OutOfDisk, OutOfGPUMemory, OutOfMemory, StartFailed, TimedOut, Unschedulable
                            rule: self in ['Diverged', 'Error', 'NoMetrics', 'NoProgress', 'NoUsableGPU',
                              'OutOfDisk', 'OutOfGPUMemory', 'OutOfMemory', 'StartFailed', 'TimedOut',
                              'Unschedulable']
                          description: Matches a failure with this reason.
                        exitCodes:
                          description: Matches a failure with one of these exit codes.
                          items:
                            maximum: 255
                            minimum: 0
                            type: integer
                          maxItems: 32
                          type: array
                          default: []
                        logPattern:
                          maxLength: 512
                          minLength: 1
                          type: string
                          description: Matches if this RE2 pattern is found in a line of the attempt's
                            output.
                        failOnMatch:
                          description: Fail an attempt whose output matches `logPattern`, even if it exits
                            with 0.
                          type: boolean
                          default: false
                        retries:
                          maximum: 100
                          minimum: 0
                          type: integer
                          description: Replaces `failurePolicy.retries` for these failures. 0 forbids
                            an automatic retry.
                        memoryFactor:
                          exclusiveMinimum: true
                          maximum: 100
                          type: number
                          description: Multiply the trial's memory by this before each retry.
                          minimum: 1
                        maxMemory:
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be an amount of memory, such as 512Mi or 8Gi
                            rule: self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])$') && self.matches('[1-9]')
                          description: The most that `memoryFactor` may give. A trial that fails with
                            this much is not retried.
                        timeoutFactor:
                          exclusiveMinimum: true
                          maximum: 100
                          type: number
                          description: Multiply the trial's `timeouts.run` by this before each retry.
                          minimum: 1
                        maxTimeout:
                          maxLength: 20
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration above zero, such as 90s, 15m, 1h30m or 2d
                            rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}$') && self.matches('[1-9]')
                          description: The most that `timeoutFactor` may give. A trial that fails with
                            this much is not retried.
                        avoidNode:
                          description: Prefer other nodes than the one where it failed for the trial's
                            later attempts.
                          type: boolean
                          default: false
                        discardCheckpoint:
                          description: Retry with an empty checkpoint directory.
                          type: boolean
                          default: false
                      type: object
                      x-kubernetes-validations:
                      - message: 'a rule needs something to match: reason, exitCodes or logPattern'
                        rule: has(self.reason) || size(self.exitCodes) > 0 || has(self.logPattern)
                      - message: 'a rule needs something to do: set retries or failOnMatch'
                        rule: has(self.retries) || self.failOnMatch
                      - message: failOnMatch needs logPattern, and takes no reason or exitCodes
                        rule: '!self.failOnMatch || (has(self.logPattern) && !has(self.reason) && size(self.exitCodes)
                          == 0)'
                      - message: memoryFactor and maxMemory go together
                        rule: has(self.memoryFactor) == has(self.maxMemory)
                      - message: timeoutFactor and maxTimeout go together
                        rule: has(self.timeoutFactor) == has(self.maxTimeout)
                      - message: a rule that changes the next attempt needs retries of at least 1
                        rule: self.?retries.orValue(0) > 0 || !(has(self.memoryFactor) || has(self.timeoutFactor)
                          || self.avoidNode || self.discardCheckpoint)
                    maxItems: 16
                    type: array
                    default: []
                type: object
                default: {}
              keepJobs:
                description: 'How many finished Jobs to keep for their logs: failed ones, the best, then
                  the newest.'
                maximum: 1000
                minimum: 0
                type: integer
                default: 10
              suspend:
                description: Stop the running trials, and resume them at no cost when this is false again.
                type: boolean
                default: false
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: 'the search has no end: set budget.trials, budget.duration or budget.fidelity,
                or use the Grid sampler'
              rule: has(self.budget.trials) || has(self.budget.duration) || has(self.budget.fidelity)
                || has(self.budget.patience) || has(self.budget.gpuHours) || has(self.budget.cpuHours)
                || self.search.?scheduler.name.orValue('') == 'PBT' || self.search.?sampler.name.orValue('')
                == 'Grid'
            - message: 'budget.patience waits for a new best: add an objective'
              rule: '!has(self.budget.patience) || size(self.objectives) > 0'
            - message: 'search.where chooses among points: add parameters'
              rule: '!has(self.search.where) || size(self.parameters) > 0'
            - message: budget.fidelity needs spec.fidelity
              rule: '!has(self.budget.fidelity) || has(self.fidelity)'
            - message: budget.fidelity must be enough to train one trial to fidelity.max
              rule: '!has(self.budget.fidelity) || !has(self.fidelity) || self.budget.fidelity >= self.fidelity.max'
            - message: two objectives have the same metric
              rule: self.objectives.all(a, self.objectives.exists_one(b, a.metric == b.metric))
            - message: a target needs a single objective
              rule: size(self.objectives) < 2 || self.objectives.all(o, !has(o.target))
            - message: when.parameter must name another parameter, a Choice or an Int
              rule: self.parameters.all(p, !has(p.when) || self.parameters.exists(q, q.name == p.when.parameter
                && q.name != p.name && q.type != 'Float'))
            - message: a Grid needs a step on every Float parameter
              rule: self.search.?sampler.name.orValue('') != 'Grid' || self.parameters.all(p, p.type !=
                'Float' || has(p.step) || !has(p.min) || !has(p.max) || p.min == p.max)
            - message: 'Grid and Sobol cover the space evenly: remove the priors, or use another sampler'
              rule: '!(self.search.?sampler.name.orValue('''') in [''Grid'', ''Sobol'']) || self.parameters.all(p,
                !has(dyn(p).prior))'
            - message: 'this sampler learns from results: add an objective, or use Random, Grid or Sobol'
              rule: '!(self.search.?sampler.name.orValue('''') in [''GP'', ''TPE'', ''CMAES'', ''PriorBand''])
                || size(self.objectives) > 0'
            - message: 'CMAES takes one objective, no scheduler, and only Floats and Ints with no when:
                use TPE'
              rule: self.search.?sampler.name.orValue('') != 'CMAES' || (size(self.objectives) < 2 &&
                !has(self.search.scheduler) && self.parameters.all(p, p.type != 'Choice' && !has(p.when)))
            - message: 'PriorBand needs a scheduler: add search.scheduler, such as ASHA, or use TPE'
              rule: self.search.?sampler.name.orValue('') != 'PriorBand' || has(self.search.scheduler)
            - message: 'PriorBand needs spec.fidelity, and no repeats: use GP or TPE, which follow priors
                too'
              rule: self.search.?sampler.name.orValue('') != 'PriorBand' || !(has(self.search.scheduler)
                && self.search.repeats > 1)
            - message: a scheduler needs spec.fidelity, with min below max. ASHA may have search.repeats
                instead
              rule: '!has(self.search.scheduler) || (has(self.search.scheduler) && self.search.repeats
                > 1) || (has(self.fidelity) && self.fidelity.min < self.fidelity.max)'
            - message: 'there would be only one rung: fidelity.max must be at least eta times fidelity.min'
              rule: '!has(self.search.scheduler) || !has(self.fidelity) || self.search.scheduler.name
                == ''MedianStopping'' || self.search.?scheduler.name.orValue('''') == ''PBT'' || self.fidelity.min
                * self.search.scheduler.?eta.orValue(3) <= self.fidelity.max'
            - message: 'a scheduler ranks trials: add an objective'
              rule: '!has(self.search.scheduler) || size(self.objectives) > 0'
            - message: the only scheduler for repeats is ASHA with no spec.fidelity, which gives further
                seeds or folds to the best points
              rule: '!(has(self.search.scheduler) && self.search.repeats > 1) || (self.search.scheduler.name
                == ''ASHA'' && !has(self.fidelity))'
            - message: 'this scheduler takes exactly one objective: use ASHA, Hyperband or ASHAStopping'
              rule: '!has(self.search.scheduler) || size(self.objectives) < 2 || self.search.scheduler.name
                in [''ASHA'', ''Hyperband'', ''ASHAStopping'']'
            - message: 'constraints say which trials may be best: add an objective'
              rule: '!has(self.constraints) || size(self.constraints) == 0 || size(self.objectives) >
                0'
            - message: 'PBT starts trials from the files of others: set checkpoints.claimName or url'
              rule: '!(self.search.?scheduler.name.orValue('''') == ''PBT'') || has(self.checkpoints)'
            - message: 'PBT runs 2 to 1000 generations: interval must be below fidelity.max, and at least
                a thousandth of it'
              rule: '!(self.search.?scheduler.name.orValue('''') == ''PBT'') || !has(self.fidelity) ||
                !has(self.search.scheduler.interval) || (self.search.scheduler.interval < self.fidelity.max
                && self.fidelity.max <= 1000 * self.search.scheduler.interval)'
            - message: 'under PBT the sampler only draws the first generation: use Random or Sobol, or
                name none'
              rule: '!(self.search.?scheduler.name.orValue('''') == ''PBT'') || !(self.search.?sampler.name.orValue('''')
                in [''Grid'', ''PriorBand''])'
            - message: 'under PBT every generation brings a new best: remove budget.patience'
              rule: '!(self.search.?scheduler.name.orValue('''') == ''PBT'') || !has(self.budget.patience)'
            - message: 'under PBT a result comes from a line of ancestors, and no one point can be trained
                again: remove search.confirm'
              rule: '!(self.search.?scheduler.name.orValue('''') == ''PBT'') || !has(self.search.confirm)'
            - message: search.confirm picks one winner, and so needs exactly one objective
              rule: '!has(self.search.confirm) || size(self.objectives) == 1'
            - message: 'only PBT copies checkpoints: remove checkpoints.copyImage'
              rule: self.search.?scheduler.name.orValue('') == 'PBT' || !has(self.checkpoints) || !has(self.checkpoints.copyImage)
            - message: 'repeats needs parameters: with none, every trial already has a seed of its own'
              rule: self.search.repeats == 1 || size(self.parameters) > 0
            - message: budget.trials counts every repeat, and so must be a multiple of search.repeats
              rule: self.search.repeats < 2 || has(self.search.scheduler) || self.budget.?trials.orValue(0)
                % self.search.repeats == 0
            - message: budget.trials counts every repeat, and so must be at least search.repeats
              rule: '!(has(self.search.scheduler) && self.search.repeats > 1) || self.budget.?trials.orValue(0)
                == 0 || self.budget.trials >= self.search.repeats'
            - message: 'timeouts.progress waits for reports: add an objective or metrics.extra'
              rule: '!has(self.timeouts.progress) || size(self.objectives) + size(self.metrics.extra)
                > 0'
            - message: each of metrics.patterns must name an objective's metric or one in metrics.extra
                or constraints
              rule: self.metrics.patterns.all(p, p.metric in self.metrics.extra || self.objectives.exists(o,
                o.metric == p.metric) || (has(self.constraints) && self.constraints.exists(c, c.metric
                == p.metric)))
            - message: 'constraints cannot be changed: create a new Experiment with search.warmStart:
                [{experiment: NAME}], which starts from the results of this one'
              rule: has(self.constraints) == has(oldSelf.constraints) && (!has(self.constraints) || self.constraints
                == oldSelf.constraints)
            - message: a rule with timeoutFactor needs timeouts.run
              rule: has(self.timeouts.run) || self.failurePolicy.rules.all(r, !has(r.timeoutFactor))
            - message: 'logs.keep stores logs where the checkpoints are: set checkpoints.claimName or
                url'
              rule: '!self.?logs.keep.orValue(false) || has(self.checkpoints)'
            - message: 'a worker is a single pod: remove workers, or podsPerTrial'
              rule: '!has(self.workers) || self.?podsPerTrial.orValue(1) == 1'
            - message: metrics.rank must be below podsPerTrial, since ranks count from 0
              rule: self.metrics.?rank.orValue(0) < self.?podsPerTrial.orValue(1)
            - message: 'workers, code, logs.keep and metrics.file need the runner: remove runner: Never'
              rule: self.?runner.orValue('') != 'Never' || !(has(self.workers) || has(self.code) || has(self.metrics.file)
                || self.?logs.keep.orValue(false))
            - message: 'fidelity cannot be changed, except to raise its max: create a new Experiment with
                search.warmStart: [{experiment: NAME}], which starts from the results of this one'
              rule: has(self.fidelity) == has(oldSelf.fidelity) && (!has(self.fidelity) || (self.fidelity.name
                == oldSelf.fidelity.name && self.fidelity.min == oldSelf.fidelity.min))
            - message: 'fidelity.max cannot be lowered: create a new Experiment with search.warmStart:
                [{experiment: NAME}], which starts from the results of this one'
              rule: '!has(self.fidelity) || !has(oldSelf.fidelity) || self.fidelity.max >= oldSelf.fidelity.max'
          status:
            properties:
              observedGeneration:
                description: The generation of the spec that this status is about.
                type: integer
              phase:
                enum:
                - Pending
                - Running
                - Suspended
                - Halted
                - Succeeded
                - Failed
                type: string
                description: The Experiment's phase. It is Failed if the search ended and no trial succeeded.
              message:
                description: What it is doing or waiting for, and what to do about it.
                type: string
              conditions:
                description: Stalled is true if the search cannot go on, as when its spec is invalid or
                  it has halted, and Ready is its opposite. Finished is true when nothing more will run
                  unless you ask. Complete is true when the phase is Succeeded and there are no failed
                  trials.
                items:
                  properties:
                    type:
                      description: Ready, Stalled, Finished or Complete.
                      type: string
                    status:
                      description: Whether the condition is true.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The reason for the status, in one word.
                      type: string
                    message:
                      description: The reason for the status, as a sentence.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this is about.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                type: array
              warnings:
                description: Likely mistakes that do not stop the search. There is at most one for each
                  reason.
                items:
                  properties:
                    reason:
                      description: The kind of warning, such as StepMismatch.
                      type: string
                    message:
                      description: What was seen, and how to correct it if it is a mistake.
                      type: string
                    command:
                      type: string
                      description: The kubectl command that makes that correction, if there is one.
                  required:
                  - reason
                  - message
                  type: object
                type: array
              trials:
                properties:
                  pending:
                    description: Waiting for a slot, a node or a container.
                    type: integer
                  running:
                    description: Running.
                    type: integer
                  stopping:
                    description: Being stopped by the operator.
                    type: integer
                  paused:
                    description: Waiting at a rung to be promoted.
                    type: integer
                  succeeded:
                    description: Ended with a result.
                    type: integer
                  pruned:
                    description: Ended early by the scheduler, with the value that it had.
                    type: integer
                  failed:
                    description: Failed, and neither retried nor dismissed.
                    type: integer
                  cancelled:
                    description: Stopped or dismissed by a user, or no longer needed.
                    type: integer
                  deleted:
                    description: Deleted by a user. They still count against the budget.
                    type: integer
                  imported:
                    type: integer
                    description: Results that did not run here. They are in no other count, and cost no
                      budget.
                  withdrawn:
                    type: integer
                    description: How many of the trials in the other counts are outdated or invalidated.
                  repeats:
                    type: integer
                    description: How many of the trials in the other counts are repeats, which cost no
                      budget.
                type: object
                description: How many trials are in each phase.
              best:
                properties:
                  trial:
                    description: The Trial's name.
                    type: string
                  value:
                    description: Its first objective. With repeats, the mean over its point's seeds, and
                      once it is confirmed, the mean over the fresh seeds alone.
                    type: number
                  fidelity:
                    type: integer
                    description: How far it had trained for that value.
                  rung:
                    type: integer
                    description: The fidelity that it is ranked at, if that differs. A finished trial
                      ranks at the top.
                  repeats:
                    type: integer
                    description: How many seeds the mean is over.
                  standardDeviation:
                    type: number
                    description: The sample standard deviation over those seeds, if there are at least
                      two.
                  interval:
                    properties:
                      low:
                        description: Its lower end.
                        type: number
                      high:
                        description: Its upper end.
                        type: number
                    required:
                    - low
                    - high
                    type: object
                    description: Once it is confirmed, the 95% confidence interval of the mean.
                  parameters:
                    description: Its parameters.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  checkpoint:
                    properties:
                      claimName:
                        type: string
                        description: The PersistentVolumeClaim that holds the files.
                      url:
                        type: string
                        description: Or the prefix in an object store that holds them.
                      path:
                        description: The directory, from the claim's root or from the prefix.
                        type: string
                    required:
                    - path
                    type: object
                    description: Where its files are.
                  version:
                    type: string
                    description: The version that it came from, or the one that it counts as since an
                      undo.
                required:
                - trial
                - value
                - parameters
                type: object
                description: The best result that meets the constraints, of those at the highest fidelity
                  reached.
              improvedAt:
                format: date-time
                type: string
                description: When the search's own best result came.
              confirmation:
                properties:
                  phase:
                    enum:
                    - Running
                    - Confirmed
                    - SeedIgnored
                    - NoneLeft
                    - OutOfRepeats
                    type: string
                    description: Only Confirmed changes `best`. The other ends say why nothing could be
                      confirmed.
                  contenders:
                    description: The points that are trained again. Once they are confirmed, the winner
                      is first.
                    items:
                      properties:
                        trial:
                          description: The name of the search's trial at this point.
                          type: string
                        trials:
                          description: The numbers of all of the search's trials behind `observed`.
                          items:
                            type: integer
                          type: array
                        observed:
                          description: Its value in the search, which luck may have helped.
                          type: number
                        repeats:
                          description: The numbers of the Trials that train it on the fresh seeds.
                          items:
                            type: integer
                          type: array
                        seeds:
                          description: How many of the fresh seeds have a result.
                          type: integer
                        mean:
                          type: number
                          description: The mean over those seeds.
                        standardDeviation:
                          type: number
                          description: The sample standard deviation over those seeds.
                        interval:
                          properties:
                            low:
                              description: Its lower end.
                              type: number
                            high:
                              description: Its upper end.
                              type: number
                          required:
                          - low
                          - high
                          type: object
                          description: The 95% confidence interval of the mean, once all have ended and
                            if their values differ.
                        tied:
                          description: The fresh seeds cannot tell it apart from the winner.
                          type: boolean
                        ruledOut:
                          type: string
                          description: 'Why it cannot win: a repeat failed, was cancelled or broke a constraint.'
                      required:
                      - trial
                      - trials
                      - observed
                      type: object
                    type: array
                  observedBest:
                    properties:
                      trial:
                        description: The Trial's name.
                        type: string
                      value:
                        description: Its first objective. With repeats, the mean over its point's seeds,
                          and once it is confirmed, the mean over the fresh seeds alone.
                        type: number
                      fidelity:
                        type: integer
                        description: How far it had trained for that value.
                      rung:
                        type: integer
                        description: The fidelity that it is ranked at, if that differs. A finished trial
                          ranks at the top.
                      repeats:
                        type: integer
                        description: How many seeds the mean is over.
                      standardDeviation:
                        type: number
                        description: The sample standard deviation over those seeds, if there are at least
                          two.
                      interval:
                        properties:
                          low:
                            description: Its lower end.
                            type: number
                          high:
                            description: Its upper end.
                            type: number
                        required:
                        - low
                        - high
                        type: object
                        description: Once it is confirmed, the 95% confidence interval of the mean.
                      parameters:
                        description: Its parameters.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      checkpoint:
                        properties:
                          claimName:
                            type: string
                            description: The PersistentVolumeClaim that holds the files.
                          url:
                            type: string
                            description: Or the prefix in an object store that holds them.
                          path:
                            description: The directory, from the claim's root or from the prefix.
                            type: string
                        required:
                        - path
                        type: object
                        description: Where its files are.
                      version:
                        type: string
                        description: The version that it came from, or the one that it counts as since
                          an undo.
                    required:
                    - trial
                    - value
                    - parameters
                    type: object
                    description: Once they are confirmed, what `best` was in the search. The target is
                      judged by it.
                  lastResult:
                    properties:
                      trial:
                        description: The Trial's number.
                        type: integer
                      finishedAt:
                        description: When its attempt ended.
                        format: date-time
                        type: string
                    required:
                    - trial
                    - finishedAt
                    type: object
                    description: The search's latest result when they were chosen. After a later one they
                      are chosen anew.
                  terms:
                    description: Identifies the settings under which they were chosen.
                    type: string
                required:
                - contenders
                - lastResult
                - terms
                type: object
                description: How `search.confirm` stands. It is absent while the search goes on.
              betterImport:
                properties:
                  trial:
                    description: The imported Trial's name.
                    type: string
                  value:
                    description: Its first objective. With repeats, the mean of its point's results.
                    type: number
                  parameters:
                    description: Its parameters. Add them to `search.enqueue` to run them here.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - trial
                - value
                - parameters
                type: object
                description: The best imported result, if it beats `best` and its point has no result
                  here.
              infeasible:
                type: integer
                description: How many trials have a result that a constraint rules out.
              paretoFront:
                description: With several objectives, up to 32 of the trials that no other beats on all
                  of them.
                items:
                  properties:
                    trial:
                      description: The Trial's name.
                      type: string
                    values:
                      description: One for each objective.
                      items:
                        type: number
                      type: array
                    version:
                      type: string
                      description: The version that it came from.
                  required:
                  - trial
                  - values
                  type: object
                type: array
              fidelity:
                properties:
                  spent:
                    description: 'What counts against `budget.fidelity`: all that was granted, less what
                      was refunded.'
                    type: integer
                  refunded:
                    description: What trials were granted and did not use, less what they trained beyond
                      their grants.
                    type: integer
                  deletedTrials:
                    type: integer
                    description: How many Trials had been deleted when `refundedToDeleted` was worked
                      out.
                  refundedToDeleted:
                    type: integer
                    description: The part of `refunded` that belongs to deleted Trials.
                  grants:
                    description: Grants that have not yet been copied to their Trials.
                    items:
                      properties:
                        trial:
                          description: The Trial's number.
                          type: integer
                        fidelity:
                          description: How far it may train.
                          type: integer
                        cost:
                          description: What that adds to the fidelity spent.
                          type: integer
                      required:
                      - trial
                      - fidelity
                      - cost
                      type: object
                    type: array
                type: object
                description: How much training has been granted.
              progress:
                properties:
                  ended:
                    type: integer
                    description: How many trials have ended or been deleted, apart from repeats.
                  trials:
                    type: integer
                    description: How many trials there will be in all, unless the search ends early.
                  trained:
                    type: integer
                    description: Under a scheduler or `budget.fidelity`, the steps that all trials have
                      trained so far.
                  planned:
                    type: integer
                    description: An estimate of what `trained` will come to.
                type: object
                description: How far the search has got.
              usage:
                properties:
                  gpuHours:
                    description: GPUs requested, times the hours for which they were held.
                    type: number
                  cpuHours:
                    description: CPUs requested, times the hours for which they were held.
                    type: number
                  lost:
                    properties:
                      gpuHours:
                        description: GPUs requested, times the hours for which they were held.
                        type: number
                      cpuHours:
                        description: CPUs requested, times the hours for which they were held.
                        type: number
                    type: object
                    description: The part that went on attempts that were disrupted or failed.
                type: object
                description: The hours of all its pods, with idle workers and deleted Trials, up to `meter.readAt`.
              meter:
                properties:
                  readAt:
                    description: When the pods were last counted.
                    format: date-time
                    type: string
                  pods:
                    description: As `id=seconds`, how much is counted of each pod that exists, and of
                      the last few to go.
                    type: string
                  lostByDeleted:
                    properties:
                      gpuHours:
                        description: GPUs requested, times the hours for which they were held.
                        type: number
                      cpuHours:
                        description: CPUs requested, times the hours for which they were held.
                        type: number
                    type: object
                    description: The part of `usage.lost` that belongs to deleted Trials.
                required:
                - readAt
                type: object
                description: What the operator needs to count each second of `usage` once. Not for programs.
              failures:
                description: 'The Failed trials by cause: the 20 largest groups.'
                items:
                  properties:
                    reason:
                      description: The kind of failure.
                      type: string
                    cause:
                      description: The group's id. Select its Trials by `status.failure.cause`.
                      type: string
                    message:
                      description: The message of its first trial.
                      type: string
                    count:
                      description: How many trials in the Failed phase have this cause.
                      type: integer
                    trials:
                      description: Their numbers, as in `1,2,15-20`. A very long list ends in `...`.
                      type: string
                  required:
                  - reason
                  - cause
                  - message
                  - count
                  - trials
                  type: object
                type: array
              versions:
                description: Up to 32 versions of what can change a value. The last is the current one.
                items:
                  properties:
                    number:
                      description: Versions are numbered from 1, in order of first use, and shown as `v1`,
                        `v2` and so on.
                      type: integer
                    id:
                      description: 'What a Trial has in `status.version`: a hash, and once it has run,
                        its image''s digest.'
                      type: string
                    imageId:
                      type: string
                      description: The exact image that it ran.
                    returns:
                      type: integer
                      description: How often a pull has shown that the tag is this image again.
                    group:
                      description: The number of the earliest version whose results are comparable with
                        this one's.
                      type: integer
                    verdict:
                      enum:
                      - Checking
                      - CheckFailed
                      - Agrees
                      - Accepted
                      - Differs
                      - NothingToCheck
                      type: string
                      description: How it compares with the earlier results. Absent if there were none.
                    message:
                      description: What its check found.
                      type: string
                    outdatedBy:
                      type: integer
                      description: The number of the version that has outdated its results.
                    outdatedBecause:
                      description: What the check of that version found.
                      type: string
                    commit:
                      type: string
                      description: The git commit of its shipped code.
                    dirty:
                      description: That code had changes that were not committed.
                      type: boolean
                  required:
                  - number
                  - id
                  - group
                  type: object
                type: array
              packages:
                items:
                  type: string
                type: array
                description: What `code.requirements` installs for the current version, each as `name==version`.
              seed:
                type: integer
                description: The seed in use.
              sampler:
                type: string
                description: The sampler in use.
              lastTrialNumber:
                description: The highest number given to a trial.
                type: integer
              lastRepeatNumber:
                type: integer
                description: The highest number given to a repeat.
              withdrawnSet:
                type: string
                description: Which trials were withdrawn when this status was written, as a compressed
                  bitmap.
              enqueued:
                properties:
                  count:
                    description: How many trials came from `search.enqueue`.
                    type: integer
                  started:
                    description: The ids of the entries in `search.enqueue` for which a trial has been
                      created.
                    items:
                      type: string
                    type: array
                type: object
                description: Which entries of `search.enqueue` have been started.
              grid:
                properties:
                  space:
                    description: Identifies the version of the search space that this is about.
                    type: string
                  done:
                    description: How many of its points, in order from the first, have had a trial.
                    type: integer
                required:
                - space
                - done
                type: object
                description: How far the Grid sampler has got, so that deleting a Trial does not run its
                  point again.
              warmStart:
                description: The entries of `search.warmStart` that have been imported, and are not read
                  again.
                items:
                  properties:
                    experiment:
                      description: The entry of `search.warmStart`.
                      type: string
                    imported:
                      description: How many of its results are here.
                      type: integer
                    leftOut:
                      description: How many of its Trials were left out.
                      type: integer
                    reasons:
                      description: Why the first three of those were.
                      items:
                        type: string
                      type: array
                  required:
                  - experiment
                  - imported
                  type: object
                type: array
              lastSuccess:
                properties:
                  trial:
                    description: The Trial's number.
                    type: integer
                  finishedAt:
                    description: When its attempt ended.
                    format: date-time
                    type: string
                required:
                - trial
                - finishedAt
                type: object
                description: The latest attempt that gave a result. Consecutive failures are counted from
                  here.
              haltedBy:
                description: The numbers of up to 100 of the trials that caused the halt.
                items:
                  type: integer
                type: array
              faultyNodes:
                items:
                  properties:
                    name:
                      description: The node's name.
                      type: string
                    message:
                      description: How its last faulty attempt ended.
                      type: string
                    templateHash:
                      description: Identifies the template that failed there.
                      type: string
                    failedAt:
                      description: When that attempt ended.
                      format: date-time
                      type: string
                    avoidedUntil:
                      description: Attempts that open before then are not allowed on it.
                      format: date-time
                      type: string
                  required:
                  - name
                  - message
                  - templateHash
                  - failedAt
                  - avoidedUntil
                  type: object
                type: array
                description: The last 16 nodes on which a GPU has failed under the current template.
              imagesWithoutPython:
                description: Up to 16 images in which the runner found no `python3`. Their trials run
                  without it.
                items:
                  type: string
                type: array
              notices:
                properties:
                  count:
                    description: How many notices there have been.
                    type: integer
                  told:
                    description: The events that still hold, and need no further notice.
                    items:
                      type: string
                    type: array
                  recent:
                    description: The notices of the day up to the latest one. They count against the limits.
                    items:
                      properties:
                        id:
                          description: The same in every try, so that a receiver can drop a repeat.
                          type: string
                        event:
                          description: Ended, Halted, Stalled or Silent.
                          type: string
                        at:
                          description: When it was decided on.
                          format: date-time
                          type: string
                      required:
                      - id
                      - event
                      - at
                      type: object
                    type: array
                  sending:
                    properties:
                      notice:
                        properties:
                          id:
                            description: The same in every try, so that a receiver can drop a repeat.
                            type: string
                          event:
                            description: Ended, Halted, Stalled or Silent.
                            type: string
                          at:
                            description: When it was decided on.
                            format: date-time
                            type: string
                        required:
                        - id
                        - event
                        - at
                        type: object
                        description: The notice that is being sent.
                      reason:
                        description: The Experiment's reason at that time, or Silent.
                        type: string
                      message:
                        description: What it says.
                        type: string
                      tries:
                        description: How many tries have failed.
                        type: integer
                      pod:
                        description: Which kind of pod the next try uses. It rises when one kind cannot
                          run.
                        type: integer
                      nextTryAt:
                        description: When the next try is due.
                        format: date-time
                        type: string
                    required:
                    - notice
                    - reason
                    - message
                    - nextTryAt
                    type: object
                    description: The notice that the webhook has yet to accept.
                  failure:
                    type: string
                    description: Why the latest try failed. It goes with a success, or with the next notice.
                type: object
                description: What `notify` has told, and what it is sending.
              clock:
                properties:
                  seconds:
                    description: Time spent running, up to the last change of phase.
                    type: integer
                  runningSince:
                    format: date-time
                    type: string
                    description: When the Experiment last began to run.
                type: object
                description: The time counted against `budget.duration`.
              display:
                properties:
                  progress:
                    description: How much of the budget is used, as in `3/12`, or `3/12, epoch 20/28`
                      under a scheduler.
                    type: string
                  best:
                    description: The best value, rounded.
                    type: string
                type: object
                description: Text for the columns of `kubectl get`. Not for programs.
            type: object
            description: What the operator has seen and decided.
            default:
              observedGeneration: -1
              phase: Pending
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 48 lower-case letters, digits and dashes
          rule: size(self.metadata.name) <= 48 && !self.metadata.name.contains('.')
        - message: 'objectives cannot be changed, except to correct a metric''s name while no trial runs
            or has a result: suspend the search first, or create a new Experiment with search.warmStart:
            [{experiment: NAME}], which starts from the results of this one'
          rule: self.spec.objectives == oldSelf.spec.objectives || (has(oldSelf.status) && has(oldSelf.status.seed)
            && !has(oldSelf.status.best) && !has(oldSelf.status.lastSuccess) && oldSelf.status.?trials.?running.orValue(0)
            == 0 && oldSelf.status.?trials.?stopping.orValue(0) == 0 && oldSelf.status.?trials.?paused.orValue(0)
            == 0 && oldSelf.status.?trials.?succeeded.orValue(0) == 0 && oldSelf.status.?trials.?pruned.orValue(0)
            == 0 && oldSelf.status.?trials.?imported.orValue(0) == 0 && self.spec.objectives.all(n, oldSelf.spec.objectives.all(o,
            o.metric != n.metric || o == n)))
        title: Sweeplet 0.2.0
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trials.sweeplet.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: sweeplet.dev
  scope: Namespaced
  names:
    kind: Trial
    singular: trial
    plural: trials
    shortNames:
    - swtrial
    categories:
    - sweeplet
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Value
      type: string
      jsonPath: .status.display.value
    - name: Withdrawn
      type: string
      jsonPath: .status.withdrawn
    - name: Attempts
      type: integer
      jsonPath: .status.counters.attempts
    - name: Reason
      type: string
      jsonPath: .status.failure.reason
    - name: Parameters
      type: string
      jsonPath: .status.display.parameters
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Version
      type: string
      jsonPath: .status.version
      priority: 1
    - name: Step
      type: integer
      jsonPath: .status.step
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    selectableFields:
    - jsonPath: .spec.experiment
    - jsonPath: .status.phase
    - jsonPath: .status.version
    - jsonPath: .status.withdrawn
    - jsonPath: .status.failure.reason
    - jsonPath: .status.failure.cause
    schema:
      openAPIV3Schema:
        description: One set of parameters of an Experiment. The operator creates it; users annotate it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              experiment:
                description: The name of its Experiment.
                maxLength: 48
                type: string
              number:
                description: Trials are numbered from 1, in order of creation, and repeats from 100001.
                  An imported result has 0.
                minimum: 0
                type: integer
              parameters:
                description: Its point in the search space.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              seed:
                description: The seed of every attempt, unless a retry overrides it.
                maximum: 2147483647
                minimum: 0
                type: integer
              enqueued:
                maxLength: 32
                type: string
                description: The id of the entry in `search.enqueue` that it came from.
              parent:
                properties:
                  number:
                    description: The number of the trial, which has succeeded.
                    minimum: 1
                    type: integer
                  fidelity:
                    description: How far it had trained. This trial is charged only for the rest.
                    maximum: 1000000000000
                    minimum: 1
                    type: integer
                  path:
                    description: Its checkpoint directory, which can be copied even if its Trial has been
                      deleted.
                    maxLength: 128
                    pattern: ^[a-z0-9][-a-z0-9.]*/[0-9][-0-9a-z]*$
                    type: string
                required:
                - number
                - fidelity
                - path
                type: object
                description: Under PBT, the trial whose checkpoint it starts from.
              firstTrial:
                exclusiveMaximum: true
                minimum: 1
                type: integer
                description: For a further seed or fold that ASHA gave a point, the number of that point's
                  first trial.
                maximum: 100001
              repeat:
                exclusiveMaximum: true
                minimum: 1
                type: integer
                description: With `firstTrial`, which of the point's `search.repeats` this is. The first
                  trial is 0.
                maximum: 100
              repeatOf:
                exclusiveMaximum: true
                minimum: 1
                type: integer
                description: The number of the trial whose point it trains again. Such a repeat uses no
                  budget.
                maximum: 100001
              repeatFor:
                enum:
                - VersionCheck
                - Rerun
                - Confirmation
                type: string
                description: Why the point is trained again.
              repeatFidelity:
                maximum: 1000000000000
                minimum: 1
                type: integer
                description: How far a repeat trains, if not to `fidelity.max`.
              importedFrom:
                maxLength: 400
                type: string
                description: Where a result that did not run here came from. Such a Trial never has an
                  attempt.
              importedResult:
                properties:
                  metrics:
                    description: The value of each objective, and of the other metrics that were known.
                    maxProperties: 64
                    type: object
                    additionalProperties:
                      type: number
                  fidelity:
                    minimum: 1
                    type: integer
                    description: How far it had trained. Absent if that is unknown, which counts as full
                      training.
                  pruned:
                    type: boolean
                    description: A scheduler had stopped it early.
                  rungs:
                    items:
                      properties:
                        fidelity:
                          description: How far the trial had trained.
                          minimum: 0
                          type: integer
                        value:
                          description: The first objective there.
                          type: number
                      required:
                      - fidelity
                      - value
                      type: object
                    maxItems: 64
                    type: array
                    description: Its values on the way. Only the sampler sees them.
                required:
                - metrics
                type: object
                description: That result, which the operator copies to the status.
              request:
                properties:
                  number:
                    description: Increases with each request, so that each is carried out once.
                    minimum: 1
                    type: integer
                  action:
                    enum:
                    - Retry
                    - Stop
                    - Invalidate
                    type: string
                    description: Which annotation it was.
                  value:
                    description: The annotation's text.
                    maxLength: 4097
                    type: string
                required:
                - number
                - action
                - value
                type: object
                description: The last retry, stop or invalidate annotation, moved here by the operator.
            required:
            - experiment
            - number
            - parameters
            - seed
            type: object
            x-kubernetes-validations:
            - message: 'experiment cannot be changed: to run other parameters, add them to the Experiment''s
                search.enqueue'
              rule: has(self.experiment) == has(oldSelf.experiment) && (!has(self.experiment) || self.experiment
                == oldSelf.experiment)
            - message: 'number cannot be changed: to run other parameters, add them to the Experiment''s
                search.enqueue'
              rule: has(self.number) == has(oldSelf.number) && (!has(self.number) || self.number == oldSelf.number)
            - message: 'parameters cannot be changed: to run other parameters, add them to the Experiment''s
                search.enqueue'
              rule: has(self.parameters) == has(oldSelf.parameters) && (!has(self.parameters) || self.parameters
                == oldSelf.parameters)
            - message: 'seed cannot be changed: to run other parameters, add them to the Experiment''s
                search.enqueue'
              rule: has(self.seed) == has(oldSelf.seed) && (!has(self.seed) || self.seed == oldSelf.seed)
            - message: 'enqueued cannot be changed: to run other parameters, add them to the Experiment''s
                search.enqueue'
              rule: has(self.enqueued) == has(oldSelf.enqueued) && (!has(self.enqueued) || self.enqueued
                == oldSelf.enqueued)
            - message: 'parent cannot be changed: to run other parameters, add them to the Experiment''s
                search.enqueue'
              rule: has(self.parent) == has(oldSelf.parent) && (!has(self.parent) || self.parent == oldSelf.parent)
            - message: 'firstTrial cannot be changed: the search gives out repeats'
              rule: has(self.firstTrial) == has(oldSelf.firstTrial) && (!has(self.firstTrial) || self.firstTrial
                == oldSelf.firstTrial)
            - message: 'repeat cannot be changed: the search gives out repeats'
              rule: has(self.repeat) == has(oldSelf.repeat) && (!has(self.repeat) || self.repeat == oldSelf.repeat)
            - message: firstTrial and repeat go together
              rule: has(self.firstTrial) == has(self.repeat)
            - message: 'importedFrom cannot be changed: delete it and add it again'
              rule: has(self.importedFrom) == has(oldSelf.importedFrom) && (!has(self.importedFrom) ||
                self.importedFrom == oldSelf.importedFrom)
            - message: 'importedResult cannot be changed: delete it and add it again'
              rule: has(self.importedResult) == has(oldSelf.importedResult) && (!has(self.importedResult)
                || self.importedResult == oldSelf.importedResult)
            - message: 'repeatOf cannot be changed: delete it and repeat the trial again'
              rule: has(self.repeatOf) == has(oldSelf.repeatOf) && (!has(self.repeatOf) || self.repeatOf
                == oldSelf.repeatOf)
            - message: 'repeatFor cannot be changed: delete it and repeat the trial again'
              rule: has(self.repeatFor) == has(oldSelf.repeatFor) && (!has(self.repeatFor) || self.repeatFor
                == oldSelf.repeatFor)
            - message: 'repeatFidelity cannot be changed: delete it and repeat the trial again'
              rule: has(self.repeatFidelity) == has(oldSelf.repeatFidelity) && (!has(self.repeatFidelity)
                || self.repeatFidelity == oldSelf.repeatFidelity)
            - message: 'repeatOf, repeatFor and a number above 100000 go together: use sweeplet confirm
                or sweeplet invalidate --rerun'
              rule: has(self.repeatOf) == (self.number >= 100001) && has(self.repeatFor) == has(self.repeatOf)
                && self.number < 101001 && (has(self.repeatOf) || !has(self.repeatFidelity))
            - message: 'importedFrom, importedResult and number 0 go together: use sweeplet add'
              rule: has(self.importedFrom) == (self.number == 0) && has(self.importedResult) == (self.number
                == 0)
            description: What the trial runs. Fixed at creation.
          status:
            properties:
              phase:
                enum:
                - Pending
                - Running
                - Stopping
                - Paused
                - Succeeded
                - Pruned
                - Failed
                - Cancelled
                type: string
                description: The trial's phase. It ends as Succeeded, Pruned, Failed or Cancelled.
              message:
                description: What the trial is waiting for, as Kubernetes reports it, or how it ended.
                type: string
              value:
                type: number
                description: 'The first objective: so far while the trial runs, and afterwards its result.'
              values:
                description: With several objectives, the value of each.
                items:
                  type: number
                type: array
              withdrawn:
                enum:
                - Outdated
                - Invalidated
                type: string
                description: 'Why its result does not count: it is never best, and the sampler does not
                  learn from it.'
              version:
                type: string
                description: The version of the earliest attempt that its result rests on. See `status.versions`.
              reinstatedUnder:
                type: string
                description: The version that it counts as, since its outdating was undone while that
                  one was current.
              metrics:
                type: object
                description: The latest finite value of each metric.
                additionalProperties:
                  type: number
              step:
                type: integer
                description: The step of the latest report.
              curve:
                properties:
                  steps:
                    description: The steps, in ascending order.
                    items:
                      type: integer
                    type: array
                  values:
                    description: The metric's value at each step.
                    items:
                      type: number
                    type: array
                required:
                - steps
                - values
                type: object
                description: The first metric by step, thinned to at most 64 points.
              otherCurves:
                type: object
                description: Each other metric by step, thinned to at most 64 points, and to 256 for all
                  together.
                x-kubernetes-preserve-unknown-fields: true
              fileRows:
                type: object
                description: 'For each objective with `take: Best`, what `metrics.file` held when it was
                  last read.'
                x-kubernetes-preserve-unknown-fields: true
              fidelity:
                type: integer
                description: The fidelity that the trial may train to.
              reachedFidelity:
                type: integer
                description: How far it had trained when it last paused or ended with a value.
              fullFidelity:
                type: integer
                description: What `fidelity.max` was when the trial stopped by itself on its way to a
                  rung.
              spentFidelity:
                type: integer
                description: How much of `budget.fidelity` the trial has used.
              refundedFidelity:
                type: integer
                description: What it was granted and did not use. It is negative if it trained more than
                  that.
              rungs:
                description: Its value at each rung that it has reached.
                items:
                  properties:
                    fidelity:
                      description: How far the trial had trained.
                      type: integer
                    value:
                      type: number
                      description: The first objective there. Absent if it was not a finite number.
                    metrics:
                      type: object
                      description: The other objectives and the constraints' metrics there, where they
                        were finite numbers.
                      additionalProperties:
                        type: number
                    cleared:
                      description: ASHAStopping has let the trial go on from here.
                      type: boolean
                    final:
                      description: The trial had succeeded here, and went on because `fidelity.max` was
                        raised.
                      type: boolean
                    step:
                      type: integer
                      description: For a final rung, how far the trial had really trained, if that differs.
                  required:
                  - fidelity
                  type: object
                type: array
              checkpoint:
                properties:
                  claimName:
                    type: string
                    description: The PersistentVolumeClaim that holds the files.
                  url:
                    type: string
                    description: Or the prefix in an object store that holds them.
                  path:
                    description: The directory, from the claim's root or from the prefix.
                    type: string
                required:
                - path
                type: object
                description: Where the trial's files are.
              logs:
                properties:
                  claimName:
                    type: string
                    description: The PersistentVolumeClaim that holds the files.
                  url:
                    type: string
                    description: Or the prefix in an object store that holds them.
                  path:
                    description: The directory, from the claim's root or from the prefix.
                    type: string
                required:
                - path
                type: object
                description: Where its logs are kept, if it has run under `logs.keep`.
              filesDeletedAt:
                format: date-time
                type: string
                description: When clean-up gave up the trial's files. If it runs again, it trains from
                  the start.
              filesToDelete:
                properties:
                  claimName:
                    type: string
                    description: The PersistentVolumeClaim that holds the files.
                  url:
                    type: string
                    description: Or the prefix in an object store that holds them.
                  path:
                    description: The directory, from the claim's root or from the prefix.
                    type: string
                required:
                - path
                type: object
                description: Where the files that clean-up gave up are, until they have been deleted.
              failure:
                properties:
                  reason:
                    description: The kind of failure, such as Error or OutOfMemory.
                    type: string
                  cause:
                    description: An id shared by the trials that failed in the same way.
                    type: string
                  type:
                    type: string
                    description: The exception's type.
                  message:
                    description: What went wrong, in one line.
                    type: string
                  exitCode:
                    type: integer
                    description: The container's exit code.
                  log:
                    description: An excerpt of the output.
                    type: string
                required:
                - reason
                - cause
                - message
                type: object
                description: Why the trial failed.
              warnings:
                description: Likely mistakes in its output that do not fail it. There is at most one for
                  each reason.
                items:
                  properties:
                    reason:
                      description: The kind of warning, such as StepMismatch.
                      type: string
                    message:
                      description: What was seen, and how to correct it if it is a mistake.
                      type: string
                    command:
                      type: string
                      description: The kubectl command that makes that correction, if there is one.
                  required:
                  - reason
                  - message
                  type: object
                type: array
              attempts:
                description: 'Up to 10 attempts: the first that failed, and the latest.'
                items:
                  properties:
                    number:
                      description: The attempt's number, starting at 1.
                      type: integer
                    outcome:
                      type: string
                      description: Completed, Stopped, Requeued, Unproven, or why it was disrupted or
                        failed. Absent if open.
                    message:
                      description: How it ended, or why a queue has stopped its Job, in one line.
                      type: string
                    trigger:
                      enum:
                      - New
                      - Recovery
                      - Resume
                      - Retry
                      - Request
                      - Promotion
                      - TemplateChange
                      type: string
                      description: Why it was opened.
                    request:
                      type: integer
                      description: The number of the retry request that started it.
                    stopCause:
                      enum:
                      - Suspended
                      - TemplateChanged
                      - Requested
                      - TargetReached
                      - Pruned
                      - TimedOut
                      - NoProgress
                      - StartFailed
                      - Unschedulable
                      - PartlyPlaced
                      - NoOtherNode
                      - Withdrawn
                      - RankFailed
                      - RankPreempted
                      - RankNodeLost
                      - RankLost
                      type: string
                      description: Why the operator stopped it.
                    stopReason:
                      type: string
                      description: If it was stopped because it could not start, the reason, such as ImagePullBackOff.
                    doubt:
                      enum:
                      - UnreadLog
                      - Sigterm
                      - Start
                      - RunnerStart
                      - NothingReported
                      - FileGap
                      - Replaced
                      - SharedFile
                      - WorkerLog
                      - WorkerFailure
                      - WorkerTie
                      - WorkerSample
                      - WorkerInputs
                      - WorkerState
                      - WorkerFiles
                      type: string
                      description: Why its result or its failure was not believed, so that the trial ran
                        again for free.
                    values:
                      items:
                        type: number
                      type: array
                      description: For a result that was in doubt, the last value of each objective.
                    bare:
                      enum:
                      - NoPython
                      - RunnerFailed
                      type: string
                      description: Why it ran without the runner, though the template allows one.
                    job:
                      description: The name of its Job.
                      type: string
                    worker:
                      enum:
                      - New
                      - Reused
                      type: string
                      description: Present if that Job is a worker, which was either started for this
                        attempt or reused.
                    reused:
                      type: boolean
                      description: True if it ran in a process that had served another attempt.
                    jobUid:
                      type: string
                      description: The Job's UID, once it has been seen.
                    pod:
                      type: string
                      description: The name of its pod.
                    node:
                      type: string
                      description: The node that it ran on.
                    avoids:
                      items:
                        type: string
                      type: array
                      description: The faulty nodes that its new pods were not allowed on.
                    ranks:
                      items:
                        properties:
                          pod:
                            type: string
                            description: The name of its pod.
                          node:
                            type: string
                            description: The node that it ran on.
                        type: object
                      type: array
                      description: With several pods, each of them, by rank.
                    rank:
                      type: integer
                      description: The rank that failed. `pod`, `node`, `exitCode` and `log` are its own,
                        or else rank 0's.
                    seed:
                      description: The seed that it was given.
                      type: integer
                    fidelity:
                      type: integer
                      description: How far it was asked to train.
                    templateHash:
                      description: Identifies the template that it ran.
                      type: string
                    version:
                      type: string
                      description: Identifies the parts of that template which can change a value, and
                        the image.
                    expectedVersion:
                      type: string
                      description: The version that was current when it opened. Its node may have had
                        another image.
                    pulls:
                      type: boolean
                      description: True if its node was made to pull the image, since the tag has named
                        several.
                    resumes:
                      type: boolean
                      description: True if an earlier attempt had run with the same checkpoint directory.
                    buildsOnEarlier:
                      type: boolean
                      description: True if it went on from a checkpoint, a rung or a PBT parent.
                    objectivesHash:
                      type: string
                      description: Identifies the metrics that it had to report.
                    code:
                      type: string
                      description: The ConfigMap with the shipped code that it ran.
                    image:
                      type: string
                      description: The image that a retry gave it in place of the template's.
                    env:
                      type: object
                      description: The variables that a retry gave it, unless they take more than 4 KiB.
                      additionalProperties:
                        type: string
                    imageId:
                      type: string
                      description: The exact image that it ran.
                    resources:
                      type: object
                      description: Its container's requests and limits.
                      x-kubernetes-preserve-unknown-fields: true
                    openedAt:
                      description: When it took a slot.
                      format: date-time
                      type: string
                    unplacedSince:
                      format: date-time
                      type: string
                      description: When the first of the attempts before it opened that did not get room
                        for all their pods.
                    startErrorSince:
                      format: date-time
                      type: string
                      description: When errors first kept its container from starting.
                    startedAt:
                      format: date-time
                      type: string
                      description: When its container started.
                    reportedAt:
                      format: date-time
                      type: string
                      description: When it was last seen to report a metric.
                    longestSilence:
                      type: integer
                      description: The most seconds for which it has printed nothing, apart from a silence
                        that goes on.
                    silentSince:
                      format: date-time
                      type: string
                      description: When it last printed, while it has the warning Silent.
                    finishedAt:
                      format: date-time
                      type: string
                      description: When it ended.
                    exitCode:
                      type: integer
                      description: Its container's exit code.
                    log:
                      description: An excerpt of its output. Kept for the trial's first failure and its
                        two latest.
                      type: string
                  required:
                  - number
                  - trigger
                  - job
                  - seed
                  - templateHash
                  - openedAt
                  type: object
                type: array
              nextAttempt:
                properties:
                  trigger:
                    enum:
                    - New
                    - Recovery
                    - Resume
                    - Retry
                    - Request
                    - Promotion
                    - TemplateChange
                    type: string
                    description: Why the trial is to run.
                  request:
                    type: integer
                    description: The number of the retry request that asked for it.
                  notBefore:
                    format: date-time
                    type: string
                    description: The end of its back-off.
                required:
                - trigger
                type: object
                description: The attempt that waits for a slot.
              counters:
                properties:
                  attempts:
                    description: Attempts opened.
                    type: integer
                  disruptions:
                    description: Attempts that the cluster ended.
                    type: integer
                  failures:
                    description: Attempts that failed.
                    type: integer
                  retries:
                    description: Automatic retries since the last requested one.
                    type: integer
                  disruptionsInARow:
                    description: Disruptions since a higher step was last reported.
                    type: integer
                  unreadResults:
                    description: Attempts whose result was lost with their log, since the last requested
                      retry.
                    type: integer
                  discardedCheckpoints:
                    description: How often the trial was given a fresh directory.
                    type: integer
                type: object
                description: Exact counts, however many attempts are listed.
              usage:
                properties:
                  gpuHours:
                    description: GPUs requested, times the hours for which they were held.
                    type: number
                  cpuHours:
                    description: CPUs requested, times the hours for which they were held.
                    type: number
                  lost:
                    properties:
                      gpuHours:
                        description: GPUs requested, times the hours for which they were held.
                        type: number
                      cpuHours:
                        description: CPUs requested, times the hours for which they were held.
                        type: number
                    type: object
                    description: The part that went on attempts that were disrupted or failed.
                type: object
                description: The hours of all the attempts that have ended. Absent if they requested no
                  GPU or CPU.
              overrides:
                properties:
                  memory:
                    type: string
                    description: The container's memory request and limit.
                  cpu:
                    type: string
                    description: The container's CPU request, and its limit if it has one.
                  timeout:
                    type: string
                    description: Replaces `timeouts.run`.
                  image:
                    type: string
                    description: The container's image.
                  seed:
                    type: integer
                    description: Replaces `spec.seed`.
                  env:
                    type: object
                    description: Extra environment variables.
                    additionalProperties:
                      type: string
                  avoidNodes:
                    description: Nodes that the trial avoids. It runs on one only if no other has room.
                    items:
                      type: string
                    type: array
                type: object
                description: What retries have changed for this trial's later attempts.
              lastRequest:
                properties:
                  number:
                    description: The number of the request.
                    type: integer
                  action:
                    enum:
                    - Retry
                    - Stop
                    - Invalidate
                    type: string
                    description: What was asked.
                  accepted:
                    description: Whether it was done.
                    type: boolean
                  message:
                    description: What was done, or why not.
                    type: string
                required:
                - number
                - action
                - accepted
                - message
                type: object
                description: The answer to the last request.
              pastTarget:
                description: A retry was requested after the target was reached, so the target does not
                  cancel it.
                type: boolean
              reading:
                properties:
                  cursor:
                    type: string
                    description: The timestamp in the open attempt's log up to which reports are recorded.
                  best:
                    type: object
                    description: The best value of each metric.
                    additionalProperties:
                      type: number
                  fileBest:
                    type: object
                    description: The best value of each metric in `metrics.file`, which the log cannot
                      better.
                    additionalProperties:
                      type: number
                  diverged:
                    description: Metrics whose last report was not a finite number.
                    items:
                      type: string
                    type: array
                  unsure:
                    description: Metrics whose last report may have been missed.
                    items:
                      type: string
                    type: array
                  incomplete:
                    description: Metrics whose best report may have been missed.
                    items:
                      type: string
                    type: array
                  inherited:
                    description: Metrics whose last report came from an earlier attempt.
                    items:
                      type: string
                    type: array
                  unreadable:
                    type: object
                    description: For each metric whose last report could not be read, why not.
                    additionalProperties:
                      type: string
                  ambiguous:
                    type: object
                    description: For each metric that is also on lines with no label, which lines are
                      read.
                    additionalProperties:
                      type: string
                  sources:
                    type: object
                    description: For each metric, the kinds of line that have reported it, such as `train`
                      and `val`.
                    additionalProperties:
                      items:
                        type: string
                      type: array
                  usesHelper:
                    description: A report came from `sweeplet.trial`.
                    type: boolean
                  stepIsPrinted:
                    description: The trial prints its step. Otherwise its reports are counted.
                    type: boolean
                  stepsBeforeRestart:
                    type: integer
                    description: The total steps that the open attempt had trained before its step count
                      restarted.
                  stepsBeforeResume:
                    type: integer
                    description: The total steps of earlier attempts, if a resumed one counted from the
                      start again.
                  alerts:
                    type: object
                    description: For each `logPattern` that matched the open attempt's output, the line.
                    additionalProperties:
                      type: string
                  highestStep:
                    type: integer
                    description: The highest step that any disrupted attempt reported.
                  savedAt:
                    format: date-time
                    type: string
                    description: When this was last written while the trial ran.
                type: object
                description: What the operator needs to go on reading the output after a restart. Not
                  for programs.
              display:
                properties:
                  value:
                    description: The value, rounded.
                    type: string
                  parameters:
                    description: The parameters, rounded and cut to fit.
                    type: string
                type: object
                description: Text for the columns of `kubectl get`. Not for programs.
            type: object
            description: What has happened to it.
            default:
              phase: Pending
        required:
        - spec
        type: object
        title: Sweeplet 0.2.0
{{- end }}
