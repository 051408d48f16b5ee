"""A point with a value of its own is refused, unless it carries no mass."""

import pytest

from sampler_cli.errors import BadInput
from sampler_cli.model import make_density

HALF = {"domain": "0:"}
UNIT = {"domain": "0:1"}
PLANE = {"vars": "x,y"}
ROWS = {"data": {"y": [0.0, 1.5, 2.0, 0.0, 4.0], "g": ["a", "b", "a", "c", "b"]}}


def made(formula, options):
    if formula.startswith("log "):
        return make_density(log_density=formula[4:], **options)
    return make_density(formula, **options)


@pytest.mark.parametrize(
    ("formula", "options", "place"),
    [
        ("0.3*(x==0)+0.7*dexp(x)", {}, "x = 0"),
        ("0.1*(x==0)+0.9*dbeta(x,0.5,0.5)", UNIT, "x = 0"),
        ("0.1*(x==1)+sqrt(1-x^2)", {}, "x = 1"),
        ("0.1*(x==0)+sqrt(x-1)*exp(-x)", {}, "x = 0"),
        ("0.1*(x==0)+x/(exp(x)-1)", HALF, "x = 0"),
        ("0.1*(x==0)+(sin(x)/x)^2", {}, "x = 0"),
        ("0.1*(x==0)+dnorm(x)", HALF, "x = 0"),
        ("(x==2e33)+dnorm(x,0,1e33)", {}, "x = 2e33"),
        ("where(x<=0,pnorm(0,1),dnorm(x,1))", HALF, "x = 0"),
        ("1e-6*(x==2)+dexp(x)", {}, "x = 2"),
        ("where(x==0,0.9,0.1*dgamma(x,2,0.001))", HALF, "x = 0"),
        ("where(x==0,0.3,0.7*dexp(x))", {}, "x = 0"),
        ("where(x!=0,0.7*dlnorm(x),0.3)", HALF, "x = 0"),
        ("where(x==0,0.3,0.7*dgamma(x,0.5))", HALF, "x = 0"),
        ("where(x==0,5,sin(x)/x)^2", {}, "x = 0"),
        ("(x==0)*0.5+(x!=0)*0.5*dexp(x)", {}, "x = 0"),
        ("(x==0)*0.5+(x>0)*0.5*exp(-x)", {}, "x = 0"),
        ("0.3^(x==0)*(0.7*dexp(x))^(x>0)", HALF, "x = 0"),
        ("(1-(x!=0))*0.3+0.7*dnorm(x)", {}, "x = 0"),
        ("max(x==3,dnorm(x))", {}, "x = 3"),
        ("p*(x==c)+(1-p)*dnorm(x)", {"params": {"p": 0.1, "c": "0.1*3"}}, "x = 0.3"),
        ("dnorm(x,1e9)+(x==1e9)", {}, "x = 1000000000"),
        ("dnorm(x)+(3*x-1==0)", {}, "x = 0.333333333333"),
        ("dnorm(x)+(x==pi)", {}, "x = 3.14159265359"),
        ("dnorm(x)+(x^2==2)", HALF, "x = 1.41421356237"),
        ("dnorm(x)+(log(x)==1)", HALF, "x = 2.71828182846"),
        ("dnorm(x)*(1+(x==floor(x)))", {"domain": "0.5:"}, "x = "),
        ("dnorm(x)*(1+(mod(x,1)==0.5))", {}, "5"),
        ("dnorm(x)*(1+(sign(x)==0))", {}, "x = 0"),
        ("dnorm(x)+(cos(x)==1)", {"domain": "-1:1"}, "x = "),
        ("abs(x)==1", {}, "1"),
        ("x==7", {}, "x = 7"),
        ("0.2*((x==0)|(x==1))+0.6*dbeta(x,2,2)", UNIT, "x = "),
        ("0.3*(x<=0)+0.7*dexp(x)", HALF, "x = 0"),
        ("0.3*(0>=x)+0.7*exp(-x)", HALF, "x = 0"),
        ("where(x>0,0.7*dexp(x),0.3)", HALF, "x = 0"),
        ("where(x>0,7*exp(-x),3)", HALF, "x = 0"),
        ("where(x>0,0.7,0.3)", UNIT, "x = 0"),
        ("where(x==0,0.5,0.5*dunif(x,-0.5,0.5))", {}, "x = 0"),
        ("where(x==0,1,dexp(x))", {}, "x = 0"),
        ("0.3*(1-sign(x))+0.7*dexp(x)", HALF, "x = 0"),
        ("0.3*(1-abs(sign(x-2)))+0.7*dnorm(x)", {}, "x = 2"),
        ("0.3*(1-sign(x^2-4)^2)+dnorm(x)", HALF, "x = 2"),
        ("0.3*0^x+0.7*dexp(x)", HALF, "x = 0"),
        ("0.3*0^abs(x)+0.7*dnorm(x)", {}, "x = 0"),
        ("0.3*heaviside(x-1)+dbeta(x,2,2)", UNIT, "x = 1"),
        ("heaviside(x)*heaviside(-x)+dnorm(x)", {}, "x = 0"),
        ("where(x<1,dexp(x),exp(-1)+0.1)", UNIT, "x = 1"),
        ("0.3*(0<=x<=0)+0.7*dnorm(x)", {}, "x = 0"),
        ("0.3*(x>=1)*(x<=1)+0.7*dnorm(x)", {}, "x = 1"),
        ("where(x<0,0,where(x>0,0.7*exp(-x),0.3))", {}, "x = 0"),
        ("(x>=0)*where(x>0,0.7*exp(-x),0.3)", {}, "x = 0"),
        ("where(abs(x)>0,0.5*dnorm(x),0.5)", {}, "x = 0"),
        ("log -x^2/2-3*(x!=0)", {}, "x = 0"),
        ("log where(x==0,log(0.3),log(0.7)-x)", HALF, "x = 0"),
        ("sum(x==y)+dnorm(x)", ROWS, "x = "),
        ("(0.5*(x==0)+0.5*dnorm(x))*dnorm(y,x)", PLANE, "x = 0"),
        ("(0.5*(x==0)+0.5*dnorm(x))*(100<y<101)", PLANE, "x = 0"),
        ("0.3*(x==1)*(y==2)+0.7*dnorm(x)*dnorm(y)", PLANE, " = "),
        ("where((x==0)&(y==0),0.3,0.7*dnorm(x)*dnorm(y))", PLANE, " = 0"),
        ("prod(0.5*(b==0)+0.5*dnorm(b))", {"vars": "b[20]"}, "b[1] = 0"),
        ("prod(dnorm(b))*(1+(b[3]==1))", {"vars": "b[5]"}, "b[3] = 1"),
        ("log -sum((y-b[g])^2)/2-2*sum(b!=0)", {"vars": "b[g]", **ROWS}, "b[a] = 0"),
        ("dpois(k,2)*where(k==0,x==0,dnorm(x))", {"vars": "k,x", "integers": "k"}, "x = 0"),
    ],
)
def test_a_point_mass_is_refused(formula, options, place):
    with pytest.raises(BadInput, match="cannot hold a point mass") as refusal:
        made(formula, options)
    assert place in str(refusal.value).partition(", and a density")[0]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("x^2+y^2+z^2==1", {"vars": "x,y,z"}),
        ("(x-50)^2+(y+70)^2==0.01", PLANE),
        ("dnorm(x)*dnorm(y)*(x+y==1)", PLANE),
        ("dnorm(x)*dnorm(y)+0.2*(x==y)*dnorm(x)", PLANE),
        ("dnorm(x)*dnorm(y)+(x^2+y^2==0)", PLANE),
        ("(sum(w)==1)*prod(w)", {"vars": "w[10]", "domain": "w=0:1"}),
        ("sum(x^2)==1", {"vars": "x[30]"}),
    ],
)
def test_an_equality_of_several_variables_has_no_volume(formula, options):
    with pytest.raises(BadInput, match=r"(?s)no volume.*--derive.*transform"):
        made(formula, options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("where(x==0,1,sin(x)/x)^2", {}),
        ("((x==0)+(x!=0)*sin(x)/x)^2", {}),
        ("where(x==0,0.5,(1-cos(x))/x^2)", {}),
        ("where(x==0,0.167,(x-sin(x))/x^3)", {}),
        ("where(x==0,1,3*(sin(x)-x*cos(x))/x^3)^2", {}),
        ("where(x==0,1,2*j1(x)/x)^2", {}),
        ("where(x==0,1,x/(exp(x)-1))", HALF),
        ("where(x==0,1,sin(1e20*x)/(1e20*x))^2", {}),
        ("where(x==pi,1,sin(x)/(pi-x))", {"domain": "0:6"}),
        ("where(x==1,1,log(x)/(x-1))", UNIT),
        ("where(x==1000,1,sin(x-1000)/(x-1000))^2", {}),
        ("where(sin(x/2)==0,25,sin(5*x/2)^2/sin(x/2)^2)*dnorm(x,0,9)", {}),
        ("sin(x)^2/where(x==0,1,x^2)", {}),
        ("where(x==0,0,x^3/(exp(x)-1))", HALF),
        ("where(x!=0,sin(x)^2/x^2,0)+dnorm(x)", {}),
        ("log where(x==0,0,x*log(x))", UNIT),
        ("log where(x>0,-x*log(x),0)", UNIT),
        ("(x!=0)*dnorm(x)", {}),
        ("p*(x==0)+(1-p)*dexp(x)", {"params": {"p": 0}}),
        ("(x==-1)+dexp(x)", HALF),
        ("floor(x)==2", {}),
        ("1+(floor(x)==1)", UNIT),
        ("where(x==0,1,sin(x)/x)*sin(x)/x", {}),
        ("floor(x)==1e7", {}),
        ("floor(x*1e9)==2", {}),
        ("ceil(x)/10==0.2", {}),
        ("(floor(x)==2.5)+dnorm(x)", {}),
        ("(mod(floor(x),2)==0)*dnorm(x)+dnorm(x)", {}),
        ("(1+(sign(x)==1))*dnorm(x)", {}),
        ("(1+(abs(x)==x))*dnorm(x)", {}),
        ("(1+(max(x,0)==0))*dnorm(x)", {}),
        ("(1+((x>1)==(x>2)))*dnorm(x)", {}),
        ("heaviside(x)*exp(-x)", {}),
        ("heaviside(x)*exp(-x)", HALF),
        ("heaviside(1-x)+2*heaviside(x-1)", UNIT),
        ("heaviside(1-x)*x+heaviside(x-1)*3*exp(1-x)", UNIT),
        ("(2-sign(x))*dnorm(x)", HALF),
        ("(2+sign(sin(x)))*dnorm(x)", {}),
        ("abs(sign(x))*dnorm(x)", {}),
        ("sign(x)*x^3*dnorm(x)", {}),
        ("(2+sign(x-0.3))*dnorm(x)/sqrt(abs(x-0.3))", {}),
        ("dnorm(x)*prod(1+heaviside(x-y))", ROWS),
        ("floor(x)", {"domain": "0:3"}),
        ("where(x==0,1,exp(-x^2))", {}),
        ("(0<=x<=1)*x+(1<=x<=2)*(2-x)", {}),
        ("(0<=x<=1)*x+(1<=x<=2)*(2-x)", UNIT),
        ("((x<=0)*2+(x>=0))*dnorm(x)", {}),
        ("((x<0)*2+(x>0)+1)*dnorm(x)", {}),
        ("(0<=x<1)*0.2+(1<=x<2)*0.8", UNIT),
        ("where(x<=0,exp(x),3*exp(-x))", HALF),
        ("where(x<=1,1,1/x^2)", {"domain": "1:"}),
        ("where(x>0,x*exp(-x),0)", HALF),
        ("where(x>0,2,1)", UNIT),
        ("where(x<0.5,1,where(x<1,2,3))", UNIT),
        ("0.1+(x>0)*exp(-x)", {"domain": "0:5"}),
        ("(k==0)*0.3+0.7*dpois(k,3)", {"discrete": True}),
        ("prod(where(y==0,p,(1-p)*dexp(y)))", {"domain": "0:1", **ROWS}),
        ("dnorm(x)*prod(where(x*y==0,1,sin(x*y)/(x*y))^2)", ROWS),
        ("log sum(-(where(a==0,log(y+1),((y+1)^a-1)/a)-m)^2)", {"vars": "a,m", **ROWS}),
        ("r=sqrt(x^2+y^2); where(r==0,1,sin(r)/r)^2*exp(-r)", PLANE),
        ("r=sqrt(x^2+y^2); where((x==0)&(y==0),1,sin(r)/r)^2*exp(-r)", PLANE),
        ("(where(x==0,1,sin(x)/x)*where(y==0,1,sin(y)/y))^2", PLANE),
        ("where(x==y,exp(-x),(exp(-x)-exp(-y))/(y-x))", {**PLANE, "domain": ["x=0:", "y=0:"]}),
        ("(floor(x)==floor(y))*dnorm(x)", PLANE),
        ("prod(where(b==0,1,sin(b)/b)^2)", {"vars": "b[4]"}),
        ("prod((b!=0)*dnorm(b))", {"vars": "b[4]"}),
    ],
)
def test_a_point_without_mass_is_accepted(formula, options):
    assert made(formula, options).names
