ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}

COPY requirements.txt /app/
RUN python -m venv /opt/venv \
 && /opt/venv/bin/pip install --quiet --no-cache-dir --requirement /app/requirements.txt

COPY train.py serve.py fold.py /app/
WORKDIR /app
ENV PATH=/opt/venv/bin:$PATH
USER 65532:65532
CMD ["python", "train.py"]
