// A model that needs no account: it asks for a refund until that fails, and then reports why.
import { MockLanguageModelV3 } from 'ai/test';

export const model = new MockLanguageModelV3({
  doGenerate: async ({ prompt }) => {
    const { output } = prompt.at(-1).content[0];
    const failed = output?.type === 'error-text';
    const input = JSON.stringify({ order: 4711, amount: 19.99 });
    return {
      content: [
        failed
          ? { type: 'text', text: `I stopped, because ${output.value}.` }
          : { type: 'tool-call', toolCallId: `call-${prompt.length}`, toolName: 'refund', input },
      ],
      finishReason: { unified: failed ? 'stop' : 'tool-calls' },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  },
});
