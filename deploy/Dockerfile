# From the repository's top folder: docker build -f deploy/Dockerfile -t <image> .

# One base for every stage, since the build keeps code that this version of V8 compiled.
FROM node:26-slim AS base
WORKDIR /opt/holdfast

FROM base AS build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
# The clone's files may be readable by their owner alone.
RUN npm run build && chmod -R a+rX package.json LICENSE examples migrations dist

FROM base AS dependencies
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund

FROM base
COPY --from=dependencies /opt/holdfast/node_modules node_modules
COPY --from=build /opt/holdfast/package.json /opt/holdfast/LICENSE ./
COPY --from=build /opt/holdfast/examples examples
COPY --from=build /opt/holdfast/migrations migrations
COPY --from=build /opt/holdfast/dist dist
RUN ln -s /opt/holdfast/dist/bin/holdfast.cjs /usr/local/bin/holdfast \
  # A new volume takes the owner of the folder that it covers. /public is for trust files that containers share.
  && install -d -o 1000 -g 1000 -m 0700 /data /public

ENV NODE_ENV=production
ENV HOLDFAST_DATA=/data HOLDFAST_HOST=0.0.0.0
ENV HOLDFAST_WITNESS_DATA=/data HOLDFAST_WITNESS_HOST=0.0.0.0
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /data
EXPOSE 4318 6962 6963
ENTRYPOINT ["holdfast"]
CMD ["serve"]
