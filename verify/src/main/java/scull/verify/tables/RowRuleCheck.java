package scull.verify.tables;

import java.util.Optional;
import java.util.OptionalDouble;
import scull.ir.Op;
import scull.ir.op.Optimizer;
import scull.ir.spelling.Decimals;
import scull.plan.facts.Deviation;
import scull.plan.facts.RuleKind;
import scull.serialization.tables.DescribedTable;
import scull.serialization.tables.ServerTable;
import scull.verify.step.Comparison;
import scull.verify.step.Reference;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Term;

/**
 * Holds a sparse table's rule against the input's optimizer. It allows the differences that the
 * table's verdict names, and no others.
 */
record RowRuleCheck(Comparison comparison, DescribedTable table, Reference.Update update) {
  /** What the job's pushes must multiply the input's gradient by; empty if that cannot be told. */
  Optional<Product> factor(Optional<RuleKind> stated) {
    if (table.rowRules().isEmpty() || !table.rowRules().get(0).equals(table.rowRules().get(1))) {
      differs("its columns do not share one rule that Scull knows");
      return Optional.empty();
    }
    ServerTable.RowRule rule = table.rowRules().get(0);
    RuleKind kind =
        rule instanceof ServerTable.RowRule.Sgd
            ? RuleKind.SGD
            : rule instanceof ServerTable.RowRule.Adam ? RuleKind.ADAM : RuleKind.ADAGRAD;
    String name = kind.label();
    String type = update.site().op().type();
    boolean replaced = allows(Deviation.otherRule(name, type));
    if (!replaced && !name.equals(type.equals("adamw") ? "adam" : type)) {
      differs("the servers apply " + name + ", where the input has " + type);
      return Optional.empty();
    }
    if (!stated.equals(Optional.of(kind))) {
      differs(
          "the servers apply "
              + name
              + ", where job.json says "
              + stated.map(RuleKind::label).orElse("otherwise"));
    }
    Op op = update.site().op();
    require(
        replaced
            || switch (kind) {
              case SGD -> true;
              case ADAM -> allows(Deviation.Kind.SERVERS_ADAM);
              case ADAGRAD -> allows(Deviation.Kind.SERVERS_ADAGRAD);
            },
        "the servers' " + name + " is not the input's");
    require(
        !op.flag("with_decay") || op.number("coeff", 0) == 0 || allows(Deviation.Kind.WEIGHT_DECAY),
        "the servers apply no weight decay");
    require(
        table.embedxThreshold() == 0 || allows(Deviation.Kind.ADMISSION),
        "most columns start only at the score " + table.embedxThreshold());
    require(
        !table.countsShows() || allows(Deviation.Kind.COUNT_COLUMNS),
        "columns 0 and 1 count shows and clicks");
    if (rule instanceof ServerTable.RowRule.Sgd sgd) {
      return sgdFactor(sgd.rate());
    }
    if (rule instanceof ServerTable.RowRule.Adam adam) {
      requireRate(adam.rate());
      if (!replaced) {
        requireConstant("beta1", "Beta1Tensor", 0.9, adam.beta1());
        requireConstant("beta2", "Beta2Tensor", 0.999, adam.beta2());
        requireConstant("epsilon", "EpsilonTensor", 1e-8, adam.epsilon());
      }
      return Optional.of(Product.ONE);
    }
    ServerTable.RowRule.Adagrad adagrad = (ServerTable.RowRule.Adagrad) rule;
    requireRate(adagrad.rate());
    return Optional.of(adagradFactor(adagrad.initialSquares(), replaced));
  }

  /** The rate may be in the table, in the pushes, or in both. */
  private Optional<Product> sgdFactor(double rate) {
    Optional<Product> wanted = wantedRate();
    if (rate == 0 && wanted.isPresent()) {
      requireRate(rate);
      return Optional.empty();
    }
    return wanted.map(product -> product.times(Product.of(1 / rate)));
  }

  /**
   * The servers' sum of squares must start where the input's does, in the units of the pushes. One
   * that starts at 0 is approximated by a start of 1, in gradients of single samples.
   */
  private Product adagradFactor(double initialSquares, boolean replaced) {
    double start =
        update
            .input("Moment")
            .filter(moment -> !replaced && moment.kind() == Term.Kind.STORED)
            .map(moment -> comparison.input().initial(moment.detail().toString()).orElse(0))
            .orElse(0.0);
    if (start > 0) {
      return Product.of(Math.sqrt(initialSquares / start));
    }
    if (initialSquares != 1) {
      differs("its sum of squares starts at " + Decimals.of(initialSquares) + ", not 1");
    }
    return comparison.input().promises().lossSums()
        ? Product.ONE
        : Product.of(comparison.terms().batchSize());
  }

  private Optional<Product> wantedRate() {
    OptionalDouble fixed = comparison.input().promises().fixedRate(table.name());
    if (fixed.isPresent()) {
      return Optional.of(Product.of(fixed.getAsDouble()));
    }
    return update
        .input(Optimizer.RATE)
        .map(comparison.input()::product)
        .map(
            rate ->
                rate.isNumber()
                    ? rate.times(Product.of(update.site().op().number("lr_ratio", 1)))
                    : rate);
  }

  private void requireRate(double rate) {
    wantedRate()
        .filter(wanted -> !wanted.matches(Product.of(rate)))
        .ifPresent(
            wanted ->
                differs(
                    "the servers' rate is "
                        + Decimals.of(rate)
                        + ", and should be "
                        + wanted.describe()));
  }

  private void requireConstant(String attribute, String slot, double fallback, double found) {
    Product wanted =
        update
            .input(slot)
            .map(comparison.input()::product)
            .orElse(Product.of(update.site().op().number(attribute, fallback)));
    // Near 1, what matters of a beta is its distance from 1.
    boolean same = wanted.matches(Product.of(found)) && Math.abs(wanted.number() - found) < 1e-7;
    require(
        same || allows(Deviation.of(Deviation.Kind.FIXED_CONSTANT, found)),
        "the servers' " + attribute + " is " + Decimals.of(found) + ", not " + wanted.describe());
  }

  private boolean allows(Deviation.Kind kind) {
    return allows(Deviation.of(kind));
  }

  private boolean allows(Deviation deviation) {
    return comparison.input().promises().allows(table.name(), deviation);
  }

  private void require(boolean holds, String otherwise) {
    if (!holds) {
      differs(otherwise + ", and its verdict does not say so");
    }
  }

  private void differs(String how) {
    comparison
        .findings()
        .different(
            Catalog.place(table.id()) + "; and " + update.site().describe(),
            "the update of \"" + table.name() + "\" differs from the input's: " + how);
  }
}
