# Generated from operator/sweeplet/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trials.sweeplet.dev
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
