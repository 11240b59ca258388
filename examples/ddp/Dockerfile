# The build takes sweeplet.trial from this folder, so first copy it here:
#
#   cp operator/sweeplet/trial.py examples/ddp/
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}

# By default torch comes with several gigabytes of CUDA. For a small image, put the CPU wheel of
# the pinned version in this folder, and pip takes that.
COPY requirements.txt *.whl /app/
RUN python -m venv /opt/venv \
 && /opt/venv/bin/pip install --quiet --no-cache-dir --find-links /app --requirement /app/requirements.txt

COPY trial.py /app/sweeplet/
COPY train.py /app/
WORKDIR /app
# Torch asks for the user's name, and this user has no entry in /etc/passwd.
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp USER=trial
USER 65532:65532
CMD ["torchrun", "train.py"]
