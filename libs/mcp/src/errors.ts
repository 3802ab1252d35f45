/** A session cannot start as it was asked to. */
export class McpError extends Error {
  override readonly name = 'McpError';

  constructor(
    readonly code: 'server_not_started' | 'file_exists' | 'usage',
    message: string,
  ) {
    super(message);
  }
}
