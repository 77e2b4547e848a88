FROM python:3.11-slim-bookworm

WORKDIR /build
COPY requirements.txt .
# PyPI's torch brings several GB of CUDA. For a GPU, build with --build-arg TORCH_INDEX=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" "$(grep '^torch==' requirements.txt)" \
    && pip install --no-cache-dir -r requirements.txt
COPY . .
# hadolint ignore=DL3013
RUN pip install --no-cache-dir '.[alerts,language,metrics,postgresql,s3]' \
    && useradd --uid 1000 --create-home memeaudit \
    && install -d -o memeaudit -m 700 /data

USER 1000
WORKDIR /data
ENV MEMEAUDIT_WORKSPACE=/data/workspace HF_HOME=/data/encoders
VOLUME /data
EXPOSE 8501
ENTRYPOINT ["memeaudit"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8501"]
