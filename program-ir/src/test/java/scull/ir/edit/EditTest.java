package scull.ir.edit;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.text.TextForm;

final class EditTest {
  @Test
  void positionsReferToTheProgramAsItWas() {
    Edit edit = new Edit(TextForm.parse("zero()\none()\ntwo()", "test"), "new.");
    edit.append(List.of(Op.of("last")));
    edit.remove(0);
    edit.insertAfter(0, List.of(Op.of("after")));
    edit.insertBefore(1, List.of(Op.of("before")));
    edit.replace(1, List.of(Op.of("first_half"), Op.of("second_half")));
    edit.prepend(List.of(Op.of("first")));
    assertThat(edit.apply().root().ops())
        .extracting(Op::type)
        .containsExactly("first", "after", "before", "first_half", "second_half", "two", "last");
  }

  @Test
  void temporariesAvoidDeclaredNames() {
    Edit edit = new Edit(TextForm.parse("var new.t_0: int64[1]", "test"), "new.");
    assertThat(edit.temporary("t", TensorType.of(DataType.FLOAT32))).isEqualTo("new.t_1");
    assertThat(edit.apply().root().vars())
        .extracting(Var::name)
        .containsExactly("new.t_0", "new.t_1");
  }
}
