FROM python:3.14-slim-trixie

# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends tesseract-ocr tesseract-ocr-rus tesseract-ocr-ukr \
    tesseract-ocr-ell tesseract-ocr-ara tesseract-ocr-hin && rm -rf /var/lib/apt/lists/*

WORKDIR /build
COPY pyproject.toml .
# PyPI's torch brings several GB of CUDA. For a GPU, build with --build-arg TORCH_INDEX=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" "$(grep -o 'torch==[0-9.]*' pyproject.toml)"
COPY . .
# hadolint ignore=DL3013
RUN pip install --no-cache-dir '.[alerts,bluesky,language,metrics,postgresql,s3]' \
    && useradd --uid 1000 --create-home memeaudit \
    && install -d -o memeaudit -m 700 /data

USER 1000
WORKDIR /data
ENV MEMEAUDIT_WORKSPACE=/data/workspace HF_HOME=/data/encoders
VOLUME /data
EXPOSE 8501
ENTRYPOINT ["memeaudit"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8501"]
