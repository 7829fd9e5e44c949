# The same program as `tank/build image`. The build context is this folder.
FROM python:3.11-slim
COPY requirements.txt /app/
RUN pip install --no-cache-dir --no-compile --no-deps --only-binary :all: --target /app -r /app/requirements.txt \
    && find /app -type d -name tests -prune -exec rm -r {} +
COPY yanetes_tank/*.py /app/yanetes_tank/
# The base image has no byte code, and a read-only file system can keep none.
RUN python -m compileall -q -x '/(site-packages|tests?)/' /app /usr/local/lib/python3.11
ENV PYTHONPATH=/app
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/python3.11", "-m", "yanetes_tank"]
