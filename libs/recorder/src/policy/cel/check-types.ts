// Finds what can never work, whatever the arguments are. The library has a parser and an evaluator, but no checker.
import { isCelError, plan } from '@bufbuild/cel';
import { RE2JS } from '@bufbuild/re2';
import { quote } from '#tlog';
import { ConditionError } from '../condition.js';
import { ENVIRONMENT, LIBRARY } from './functions.js';
import { LOGIC, nameIn, operandsOf, textIn, TOO_DEEP, type Expr, type Parsed, type Part } from './syntax.js';
import { kindOfType } from './values.js';

/** The kind of each variable. */
type Scope = ReadonlyMap<string, string>;

/** Far from the end of the stack, whose size must not decide a verdict. */
const MAX_DEPTH = 100;
const ANY = 'dyn';
const TYPE_NAMES = ['bool', 'bytes', 'double', 'int', 'list', 'map', 'null_type', 'string', 'type', 'uint'];
const NUMBER_TYPES = ['int', 'double', 'uint'];
const GLOBALS: Scope = new Map([
  ...TYPE_NAMES.map((name) => [name, 'type'] as const),
  ['tool', 'string'],
  ['args', ANY],
]);
const CONSTANTS: Readonly<Record<string, string>> = {
  boolValue: 'bool',
  bytesValue: 'bytes',
  nullValue: 'null_type',
  stringValue: 'string',
};
const COMPARES_TEXT = ['_==_', '_!=_', '@in', 'startsWith', 'endsWith', 'contains'];

// A kind may name several, as "number or string" does.
const OR = ' or ';
const commonKind = (kinds: string[]): string =>
  kinds.includes(ANY) ? ANY : [...new Set(kinds.flatMap((kind) => kind.split(OR)))].join(OR);
const fits = (a: string, b: string): boolean =>
  a === ANY || b === ANY || a.split(OR).some((kind) => b.split(OR).includes(kind));

export function checkTypes(parsed: Parsed): void {
  const kind = new Checker(parsed).kindOf(parsed.expr, GLOBALS);
  if (!fits(kind, 'bool'))
    throw new ConditionError('it can never give true or false; compare it with something');
}

class Checker {
  #depth = 0;

  constructor(private readonly parsed: Parsed) {}

  kindOf(expr: Expr, scope: Scope): string {
    if (++this.#depth > MAX_DEPTH) this.#refuse(expr, TOO_DEEP);
    const kind = this.#kindByForm(expr, scope);
    this.#depth--;
    return kind;
  }

  #kindByForm(expr: Expr, scope: Scope): string {
    const { case: form, value } = expr.exprKind;
    switch (form) {
      case 'constExpr':
        return CONSTANTS[value.constantKind.case!] ?? 'number';
      case 'identExpr':
        if (NUMBER_TYPES.includes(value.name) && scope.get(value.name) === 'type')
          this.#refuse(
            expr,
            'numbers have one type; test for a number with type(x) in [int, double], and for a whole one with x % 1 == 0',
          );
        return (
          scope.get(value.name) ??
          this.#refuse(expr, `${quote(value.name)} is not a variable; the variables are tool and args`)
        );
      case 'selectExpr':
        this.#expect(value.operand!, ['map'], scope);
        return value.testOnly ? 'bool' : ANY;
      case 'listExpr': {
        const names = value.elements.map((element) => nameIn(element) ?? '');
        const hasAllNumbers = names.includes('int') && names.includes('double');
        for (const [i, element] of value.elements.entries())
          if (!hasAllNumbers || !NUMBER_TYPES.includes(names[i]!)) this.kindOf(element, scope);
        return 'list';
      }
      case 'structExpr':
        if (value.messageName) this.#refuse(expr, `${quote(value.messageName)} is not a type`);
        for (const entry of value.entries) {
          this.#expect(entry.keyKind.value as Expr, ['string', 'number', 'bool'], scope);
          this.kindOf(entry.value!, scope);
        }
        return 'map';
      case 'comprehensionExpr': {
        this.#expect(value.iterRange!, ['list', 'map'], scope);
        const inner = new Map(scope).set(value.accuVar, this.kindOf(value.accuInit!, scope));
        this.kindOf(value.loopStep!, inner.set(value.iterVar, ANY));
        return this.kindOf(value.result!, inner);
      }
      default:
        return this.#kindOfCall(expr, value!, scope);
    }
  }

  #kindOfCall(expr: Expr, call: Part<'callExpr'>, scope: Scope): string {
    const name = call.function;
    const operands = operandsOf(call);
    if (name === '_?_:_') {
      this.#expect(operands[0]!, ['bool'], scope);
      return commonKind(operands.slice(1).map((branch) => this.kindOf(branch, scope)));
    }
    if (LOGIC.includes(name)) {
      for (const operand of operands) this.#expect(operand, ['bool'], scope);
      return 'bool';
    }
    if (name === '_[_]') {
      this.#expect(operands[0]!, ['list', 'map'], scope);
      this.#expect(operands[1]!, ['string', 'number', 'bool'], scope);
      return ANY;
    }
    if (name === 'has') this.#refuse(expr, 'has() takes a member, as in has(args.cents)');
    const overloads = LIBRARY.find(name) ?? this.#refuse(expr, `${quote(name)} is not a function`);
    const kinds = operands.map((operand) => this.kindOf(operand, scope));
    const results = [...overloads].flatMap(({ target, arguments: args, result }) => {
      const wanted = (target ? [target, ...args] : args).map((type) => kindOfType(type.name));
      const applies = !target === !call.target && wanted.length === kinds.length;
      return applies && wanted.every((kind, i) => fits(kind, kinds[i]!)) ? [kindOfType(result.name)] : [];
    });
    const isMixed = /^_[=!]=_$/.test(name) && !kinds.includes('null_type') && !fits(kinds[0]!, kinds[1]!);
    if (results.length === 0 || isMixed) this.#refuse(expr, `there is no ${spell(call, kinds)}`);
    if ((name === 'timestamp' || name === 'duration') && textIn(operands[0]!) !== undefined) {
      const example = name === 'duration' ? '1h30m' : '2030-01-31T12:00:00Z';
      if (isCelError(plan(ENVIRONMENT, expr)()))
        this.#refuse(operands[0]!, `write a ${name} as "${example}"`);
    }
    if (name === 'matches') this.#checkPattern(operands[1]!);
    if (COMPARES_TEXT.includes(name) && operands.some((operand) => nameIn(operand) === 'tool'))
      this.#checkLowerCase(operands);
    return commonKind(results);
  }

  #expect(expr: Expr, wanted: readonly string[], scope: Scope): void {
    const kind = this.kindOf(expr, scope);
    if (!fits(kind, wanted.join(OR))) this.#refuse(expr, `a ${wanted.join(OR)} is needed here`);
  }

  #checkPattern(expr: Expr): void {
    const pattern = textIn(expr);
    try {
      if (pattern !== undefined) RE2JS.compile(pattern);
    } catch (error) {
      this.#refuse(expr, `this is not a regular expression in RE2's syntax (${(error as Error).message})`);
    }
  }

  #checkLowerCase(exprs: readonly Expr[]): void {
    for (const expr of exprs) {
      if (expr.exprKind.case === 'listExpr') this.#checkLowerCase(expr.exprKind.value.elements);
      const text = textIn(expr);
      if (text !== text?.toLowerCase())
        this.#refuse(expr, `tool is in lower case, so write ${quote(text!.toLowerCase())}`);
    }
  }

  #refuse({ id }: Expr, problem: string): never {
    throw new ConditionError(problem, this.parsed.sourceInfo?.positions[String(id)]);
  }
}

/** Such as `string > number` or `string.size(number)`. */
function spell({ function: name, target }: Part<'callExpr'>, kinds: readonly string[]): string {
  if (target) return `${kinds[0]}.${name}(${kinds.slice(1).join(', ')})`;
  if (/^[a-z]/i.test(name)) return `${name}(${kinds.join(', ')})`;
  const operator = name.replace(/[_@]/g, '');
  return kinds.length === 1 ? operator + kinds[0] : kinds.join(` ${operator} `);
}
