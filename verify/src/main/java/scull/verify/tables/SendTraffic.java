package scull.verify.tables;

import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.diagnostic.Wording;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Site;

/** Checks that what a trainer sends and receives lines up with its table. */
record SendTraffic(Trainer trainer, Catalog catalog, Comparison comparison, Deliveries deliveries) {
  /** No names travel: a table is cut up by the sizes of the variables that it is pulled into. */
  void receive(long id, List<String> into) {
    List<String> parameters = catalog.dense(id).map(TablesJob.Dense::parameters).orElse(List.of());
    if (parameters.size() != into.size()) {
      findings()
          .table(
              "job.json",
              trainer.role.folder()
                  + " pulls "
                  + Wording.count(into.size(), "variable")
                  + " from table "
                  + id
                  + ", which holds "
                  + parameters.size());
      return;
    }
    for (int index = 0; index < into.size(); index++) {
      trainer.receivers.put(into.get(index), parameters.get(index));
      requireShape(trainer.machine.file(), into.get(index), parameters.get(index));
    }
  }

  void send(Site site) {
    Op op = site.op();
    long id = RemoteOps.tableId(op);
    List<String> tensors = op.input(Slots.X);
    List<String> parameters = catalog.dense(id).map(TablesJob.Dense::parameters).orElse(List.of());
    if (op.texts("send_varnames").size() != 1) {
      findings().message(site.describe(), "a send needs exactly one name in send_varnames");
    } else if (op.flag("is_sparse")) {
      findings()
          .message(site.describe(), "a sparse send needs a communicator, and the job has none");
    } else if (catalog.dense(id).isEmpty()) {
      findings()
          .table(
              site.describe(), "table_id is " + id + ", and the servers have no such dense table");
    } else if (parameters.size() != tensors.size()) {
      findings()
          .table(
              site.describe(),
              "the send has "
                  + Wording.count(tensors.size(), "tensor")
                  + ", but table "
                  + id
                  + " holds "
                  + Wording.list(parameters));
    } else {

      for (int index = 0; index < tensors.size(); index++) {
        requireShape(site.describe(), tensors.get(index), parameters.get(index));
        deliveries.dense.put(
            parameters.get(index),
            new Deliveries.Sent(
                site, tensors.get(index), trainer.machine.read(site, tensors.get(index))));
      }
    }
  }

  /**
   * The launcher sends how far the weights have moved by the end of the step, and pulls into them.
   */
  void trade(Site site) {
    Machine machine = trainer.machine;
    long id = RemoteOps.tableId(site.op());
    List<String> weights = site.op().input(Slots.X);
    Set<String> names = Set.copyOf(weights);
    List<Site> later = machine.sites(0).stream().skip(site.index() + 1L).toList();
    if (!catalog.dense(id).map(TablesJob.Dense::parameters).equals(Optional.of(weights))
        || !weights.stream().allMatch(name -> name.equals(trainer.receivers.get(name)))) {
      findings()
          .table(
              site.describe(),
              "a trade takes the weights of table " + id + " in order, and pulls into those");
    } else if (site.block() != 0
        || later.stream().anyMatch(each -> !Collections.disjoint(names, each.op().outputNames()))) {
      findings().value(site.describe(), "a trade must come after every change to its weights");
    } else {
      for (String name : weights) {
        requireShape(site.describe(), name, name);
        deliveries.dense.put(name, new Deliveries.Sent(site, name, machine.read(site, name)));
      }
    }
  }

  private void requireShape(String place, String name, String parameter) {
    Optional<TensorType> wanted = comparison.input().step().tensor(parameter);
    Optional<TensorType> found =
        trainer
            .machine
            .var(name)
            .filter(var -> var.type().kind() == VarType.Kind.LOD_TENSOR)
            .flatMap(Var::tensor);
    if (wanted.isPresent()
        && found
            .filter(
                type ->
                    type.dataType() == DataType.FLOAT32
                        && type.elements().equals(wanted.get().elements()))
            .isEmpty()) {
      findings()
          .table(
              place,
              "\""
                  + name
                  + "\" travels in the place of \""
                  + parameter
                  + "\", so it must be a dense float32"
                  + wanted.get().shape());
    }
  }

  private Findings findings() {
    return comparison.findings();
  }
}
