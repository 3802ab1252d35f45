// Where mock-model.js listens. It accepts any key.
export const baseURL = `http://127.0.0.1:${process.env.MODEL_PORT ?? 6970}/v1`;
export const apiKey = 'sk-example-key';
