import { plan, type CelInput } from '@bufbuild/cel';
import { ConditionError, type Condition, type JudgedCall, type Unanswered } from '../condition.js';
import { checkTypes } from './check-types.js';
import { evaluate } from './evaluation.js';
import { ENVIRONMENT, guardedName } from './functions.js';
import { LOGIC, nameIn, operandsOf, parseCondition, textIn, type Expr, type Part } from './syntax.js';
import { argumentsOf } from './values.js';

const MAX_CONDITION_CHARACTERS = 16_384;
/** The variable in which the parser's expansion of `map` and `filter` gathers the items. */
const ACCUMULATOR = '@result';

/** Several rules may ask about one call. */
const converted = new WeakMap<JudgedCall, { args: CelInput } | Unanswered>();

/** Throws a ConditionError. The condition itself never throws. */
export function compileCondition(text: string): Condition {
  if (text.trim() === '')
    throw new ConditionError('it is empty; leave it out for a rule that always applies');
  if (text.length > MAX_CONDITION_CHARACTERS)
    throw new ConditionError(`it has more than ${MAX_CONDITION_CHARACTERS} characters; split the rule`);
  const parsed = parseCondition(text);
  checkTypes(parsed);
  const program = plan(ENVIRONMENT, new Rewriter().rewrite(parsed.expr));
  return (call) => {
    if (!converted.has(call)) converted.set(call, inputOf(call));
    const input = converted.get(call)!;
    return 'cause' in input ? input : evaluate(() => program({ tool: call.tool, args: input.args }));
  };
}

function inputOf(call: JudgedCall): { args: CelInput } | Unanswered {
  try {
    const args = argumentsOf(call);
    return args === undefined
      ? { cause: 'the arguments are not stored whole', needsWithheld: true }
      : { args };
  } catch {
    return { cause: 'the arguments cannot be read', needsWithheld: false };
  }
}

/** Sends each call, member and turn of a loop through functions.ts. */
class Rewriter {
  #nodes = 0;

  readonly rewrite = (expr: Expr): Expr => {
    this.#nodes++;
    const { case: form, value } = expr.exprKind;
    switch (form) {
      case 'selectExpr':
        return call(expr, value.testOnly ? 'has' : 'member', [
          this.rewrite(value.operand!),
          constant(expr, value.field),
        ]);
      case 'callExpr':
        return this.#rewriteCall(expr, value);
      case 'listExpr':
        value.elements = value.elements.map(this.rewrite);
        return expr;
      case 'structExpr':
        for (const entry of value.entries) {
          entry.keyKind = { case: 'mapKey', value: this.rewrite(entry.keyKind.value as Expr) };
          entry.value = this.rewrite(entry.value!);
        }
        return expr;
      case 'comprehensionExpr': {
        value.iterRange = call(expr, 'range', [this.rewrite(value.iterRange!)]);
        const before = this.#nodes;
        value.loopStep = this.rewrite(value.loopStep!);
        const steps = constant(expr, String(this.#nodes - before));
        value.loopCondition = call(expr, 'turn', [value.loopCondition!, steps]);
        return expr;
      }
      default:
        return expr;
    }
  };

  #rewriteCall(expr: Expr, original: Part<'callExpr'>): Expr {
    const { function: name, target } = original;
    const operands = operandsOf(original).map(this.rewrite);
    if (LOGIC.includes(name)) {
      original.args = operands;
      return expr;
    }
    const [first, second] = operands as [Expr, Expr];
    if (name === '_+_' && nameIn(first) === ACCUMULATOR && second.exprKind.case === 'listExpr')
      return call(expr, 'append', operands);
    if (name === '@in' && ['listExpr', 'structExpr'].includes(second.exprKind.case!))
      return call(expr, 'among', operands);
    if (name === 'matches' && textIn(second) === undefined) operands[1] = call(expr, 'pattern', [second]);
    return call(expr, target ? `.${name}` : name, operands);
  }
}

function call(at: Expr, name: string, args: Expr[]): Expr {
  const value = { $typeName: 'cel.expr.Expr.Call', function: guardedName(name), args } as const;
  return { ...at, exprKind: { case: 'callExpr', value } };
}

function constant(at: Expr, text: string): Expr {
  const value = {
    $typeName: 'cel.expr.Constant',
    constantKind: { case: 'stringValue', value: text },
  } as const;
  return { ...at, exprKind: { case: 'constExpr', value } };
}
